import * as React from 'react';
import type {Row} from './model';

const FIELDS = ['search', 'state', 'reason', 'cluster'] as const;

/** What the user is looking at. It is kept in the address, so that it can be passed on. */
export type View = Record<(typeof FIELDS)[number], string>;

/** The value of View.state for clusters with warnings, whatever their state. */
export const WARNED = 'Warnings';

export const UNFILTERED = {search: '', state: '', reason: ''};

// Browsers limit how often the address may change, and a held key would pass that.
const ADDRESS_DELAY = 150;

function readAddress(): View {
  const query = new URLSearchParams(location.search);
  return Object.fromEntries(FIELDS.map(field => [field, query.get(field) ?? ''])) as View;
}

function writeAddress(view: View): void {
  const url = new URL(location.href);
  url.search = new URLSearchParams(Object.entries(view).filter(([, value]) => value)).toString();
  history.replaceState(history.state, '', url);
}

export function useView(): [View, (change: Partial<View>) => void] {
  const [view, setView] = React.useState(readAddress);
  React.useEffect(() => {
    const timer = setTimeout(() => writeAddress(view), ADDRESS_DELAY);
    return () => clearTimeout(timer);
  }, [view]);
  return [view, React.useCallback(change => setView(old => ({...old, ...change})), [])];
}

export function hasState(row: Row, state: string): boolean {
  return !state || (state === WARNED ? row.warnings.length > 0 : row.state === state);
}

/** Keeps the rows that have the state, the reason and every word of the search. */
export function filtered(rows: Row[], search: string, state: string, reason: string): Row[] {
  const words = search.toLowerCase().split(/\s+/);
  return rows.filter(
    row =>
      hasState(row, state) && (!reason || row.failure?.reason === reason) && words.every(word => row.searchText.includes(word)),
  );
}
