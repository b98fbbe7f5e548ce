import * as React from 'react';
import {asRequestError, type RequestError} from './client';

export interface Outcome<T> {
  busy: boolean;
  value?: T;
  error?: RequestError;
}

/** Follows the latest call that was started. The answer to an earlier one is dropped. */
export function useCall<T>(): [Outcome<T>, (call: () => Promise<T>) => void] {
  const [outcome, setOutcome] = React.useState<Outcome<T>>({busy: false});
  const latest = React.useRef<Promise<T> | null>(null);
  React.useEffect(
    () => () => {
      latest.current = null;
    },
    [],
  );
  const start = React.useCallback((call: () => Promise<T>) => {
    const promise = call();
    const finish = (result: Outcome<T>): void => {
      if (latest.current === promise) {
        setOutcome(result);
      }
    };
    latest.current = promise;
    setOutcome(old => ({busy: true, value: old.value}));
    promise.then(
      value => finish({busy: false, value}),
      (error: unknown) => finish({busy: false, error: asRequestError(error)}),
    );
  }, []);
  return [outcome, start];
}

/** Makes the call now, and again whenever it is another function. */
export function useLoaded<T>(call: () => Promise<T>): Outcome<T> {
  const [outcome, start] = useCall<T>();
  React.useEffect(() => start(call), [start, call]);
  return outcome;
}
