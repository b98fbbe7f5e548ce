import * as React from 'react';
import {count} from '../parts/format';
import {Mark, type Tone} from '../parts/Icon';
import type {Row} from './model';
import {hasState, WARNED} from './view';

const TILES: {state: string; title: string; tone?: Tone}[] = [
  {state: '', title: 'All clusters'},
  {state: 'Successful', title: 'Successful', tone: 'good'},
  {state: 'Failed', title: 'Failed', tone: 'bad'},
  {state: 'Unknown', title: 'Unknown', tone: 'none'},
  {state: WARNED, title: 'With warnings', tone: 'warn'},
];

interface Props {
  rows: Row[];
  selected: string;
  onSelect: (state: string) => void;
}

/** The counts by state. Each is also a filter. */
export function Summary({rows, selected, onSelect}: Props): React.ReactElement {
  const tiles = React.useMemo(
    () => TILES.map(tile => ({...tile, size: rows.filter(row => hasState(row, tile.state)).length})),
    [rows],
  );
  return (
    <div className="ca-summary" role="group" aria-label="Clusters by state">
      {tiles.map(({state, title, tone, size}) => (
        <button
          type="button"
          key={title}
          className={`ca-tile ca-box ca-tone-${tone ?? 'accent'}`}
          aria-pressed={state === selected}
          onClick={() => onSelect(state === selected ? '' : state)}
        >
          <span className="ca-tile__title">
            {tone && <Mark tone={tone} />}
            {title}
          </span>{' '}
          <span className="ca-tile__count">{count(size)}</span>
          <span className="ca-meter">{size > 0 && <span style={{width: `${(100 * size) / rows.length}%`}} />}</span>
        </button>
      ))}
    </div>
  );
}
