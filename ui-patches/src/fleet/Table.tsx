import * as React from 'react';
import {count, duration, NONE, Time} from '../parts/format';
import {Icon, Mark} from '../parts/Icon';
import {STATE_TONES, type Row} from './model';
import {COLUMNS, type Order} from './order';

// The document holds one page of rows, however large the fleet is.
const PAGE_SIZE = 50;

interface Props {
  rows: Row[];
  order: Order;
  onOrder: (order: Order) => void;
  onOpen: (row: Row) => void;
}

export function Table({rows, order, onOrder, onOpen}: Props): React.ReactElement {
  const [wantedPage, setPage] = React.useState(0);
  const pages = Math.ceil(rows.length / PAGE_SIZE);
  const page = Math.min(wantedPage, pages - 1);
  const first = page * PAGE_SIZE;
  const shown = rows.slice(first, first + PAGE_SIZE);
  const sortBy = (column: Order['column']): void => {
    setPage(0);
    onOrder({column, descending: column === order.column && !order.descending});
  };
  return (
    <div>
      <div className="ca-pager">
        <span role="status">
          {pages > 1 && `${count(first + 1)}–${count(first + shown.length)} of `}
          {count(rows.length, 'cluster')}
        </span>
        {pages > 1 && (
          <>
            <button
              type="button"
              className="ca-round"
              aria-label="Previous page"
              disabled={page === 0}
              onClick={() => setPage(page - 1)}
            >
              <Icon name="left" />
            </button>
            <button
              type="button"
              className="ca-round"
              aria-label="Next page"
              disabled={page === pages - 1}
              onClick={() => setPage(page + 1)}
            >
              <Icon name="right" />
            </button>
          </>
        )}
      </div>
      <div className="ca-scroll">
        <table className="ca-table" aria-label="Clusters">
          <thead>
            <tr>
              {COLUMNS.map(column => (
                <th
                  key={column.id}
                  className={`ca-table__${column.id}`}
                  aria-sort={column !== order.column ? undefined : order.descending ? 'descending' : 'ascending'}
                >
                  <button type="button" onClick={() => sortBy(column)}>
                    {column.title}
                    {column === order.column && <Icon name={order.descending ? 'down' : 'up'} />}
                  </button>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map(row => (
              <TableRow key={row.id} row={row} onOpen={() => onOpen(row)} />
            ))}
          </tbody>
        </table>
      </div>
    </div>
  );
}

function TableRow({row, onOpen}: {row: Row; onOpen: () => void}): React.ReactElement {
  const {report} = row;
  const warned = row.state === 'Successful' && row.warnings.length > 0;
  const note = row.failure ?? row.warnings[0];
  return (
    <tr onClick={onOpen}>
      <td>
        <div className="ca-lines">
          <button type="button" className="ca-table__open ca-clip" title={row.name}>
            {row.name}
          </button>
          <span className="ca-muted ca-clip" title={row.cluster.server}>
            {row.cluster.server}
          </span>
        </div>
      </td>
      <td>
        <div className="ca-state">
          <Mark tone={warned ? 'warn' : STATE_TONES[row.state]} />
          <div className="ca-lines">
            <span>{row.state}</span>{' '}
            {note && (
              <span className={`ca-state__note ca-clip ca-tone-${row.failure ? 'bad' : 'warn'}`} title={note.message}>
                {note.reason}
              </span>
            )}
          </div>
        </div>
      </td>
      <td className="ca-clip">{row.provider || NONE}</td>
      <td>
        <div className="ca-table__who" title={row.identity}>
          {row.identity || NONE}
        </div>
      </td>
      <td className="ca-table__latency">{duration(report.latencyMillis)}</td>
      <td>
        <Time at={report.lastSuccess} />
      </td>
      <td>
        <div className="ca-lines">
          <Time at={report.credentialExpiry} />{' '}
          {report.credentialExpiry && row.renews && <span className="ca-muted">renews itself</span>}
        </div>
      </td>
    </tr>
  );
}
