import * as React from 'react';

export const NONE = '–';

const UNITS: [string, number][] = [
  ['d', 86_400],
  ['h', 3600],
  ['min', 60],
];

/** Says "5 min ago" or "in 3 d". A unit is used from two of it on, so rounding down hides little. */
function relative(time: number): string {
  const seconds = Math.abs(time - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size) ?? ['s', 1];
  const amount = `${count(Math.floor(seconds / size))} ${unit}`;
  return seconds < 5 ? 'just now' : time < Date.now() ? `${amount} ago` : `in ${amount}`;
}

export function Time({at}: {at: string | undefined}): React.ReactElement {
  if (!at) {
    return <>{NONE}</>;
  }
  return (
    <time dateTime={at} title={new Date(at).toString()}>
      {relative(Date.parse(at))}
    </time>
  );
}

export function duration(millis: number | undefined): string {
  if (millis === undefined) {
    return NONE;
  }
  return millis >= 1000 ? `${(millis / 1000).toFixed(1)} s` : `${millis.toFixed(millis < 10 ? 1 : 0)} ms`;
}

const numbers = new Intl.NumberFormat('en');

export function count(n: number, noun?: string): string {
  return noun ? `${numbers.format(n)} ${noun}${n === 1 ? '' : 's'}` : numbers.format(n);
}
