import * as React from 'react';
import {api, asRequestError, type RequestError} from '../api/client';
import {toRows, type Row} from './model';

const SHORTEST_PAUSE = 5000;
const LONGEST_PAUSE = 60_000;
// A large fleet is costly to list, so an open page keeps the server busy a tenth of the time at most.
const PAUSE_PER_MILLISECOND = 10;

export interface Fleet {
  /** The last list that arrived. It stays through an error. */
  rows?: Row[];
  loadedAt?: string;
  error?: RequestError;
}

/** Lists the clusters again and again while the page is visible. The function asks for a list now. */
export function useFleet(): [Fleet, () => void] {
  const [fleet, setFleet] = React.useState<Fleet>({});
  const [round, setRound] = React.useState(0);
  const refresh = React.useCallback(() => setRound(old => old + 1), []);

  React.useEffect(() => {
    const ended = new AbortController();
    const began = performance.now();
    let timer: number | undefined;
    const refreshWhenSeen = (): void =>
      document.hidden ? document.addEventListener('visibilitychange', refresh, {signal: ended.signal}) : refresh();
    const finish = (news: Fleet): void => {
      if (!ended.signal.aborted) {
        setFleet(old => ({...old, ...news}));
        const pause = PAUSE_PER_MILLISECOND * (performance.now() - began);
        timer = window.setTimeout(refreshWhenSeen, Math.min(LONGEST_PAUSE, Math.max(SHORTEST_PAUSE, pause)));
      }
    };
    api
      .clusters()
      .then(toRows)
      .then(
        rows => finish({rows, loadedAt: new Date().toISOString(), error: undefined}),
        (error: unknown) => finish({error: asRequestError(error)}),
      );
    return () => {
      ended.abort();
      clearTimeout(timer);
    };
  }, [round, refresh]);

  return [fleet, refresh];
}
