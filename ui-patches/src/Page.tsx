import * as React from 'react';
import {AddPanel} from './add/AddPanel';
import {EMPTY_DRAFT} from './add/draft';
import type {Cluster} from './api/types';
import {ClusterPanel} from './cluster/ClusterPanel';
import {Causes} from './fleet/Causes';
import type {Row} from './fleet/model';
import {sorted, WORST_FIRST} from './fleet/order';
import {Summary} from './fleet/Summary';
import {Table} from './fleet/Table';
import {useFleet} from './fleet/useFleet';
import {filtered, UNFILTERED, useView, type View} from './fleet/view';
import {Time} from './parts/format';
import {Icon} from './parts/Icon';
import {Notice} from './parts/Notice';

/** The Cluster access page, the same in either shell. */
export function Page({onLoggedOut}: {onLoggedOut: () => void}): React.ReactElement {
  const [{rows, loadedAt, error}, refresh] = useFleet();
  const [view, changeView] = useView();
  const [adding, setAdding] = React.useState(false);
  // Kept here, so that closing the form by accident loses nothing.
  const [draft, setDraft] = React.useState(EMPTY_DRAFT);

  const loggedOut = error?.status === 401;
  React.useEffect(() => {
    if (loggedOut) {
      onLoggedOut();
    }
  }, [loggedOut, onLoggedOut]);

  const showAdded = (cluster: Cluster): void => {
    setAdding(false);
    setDraft(EMPTY_DRAFT);
    changeView({cluster: cluster.server});
    refresh();
  };
  const open = view.cluster ? rows?.find(row => row.id === view.cluster) : undefined;
  return (
    <div className="ca ca-page">
      <div className="ca-toolbar">
        <button type="button" className="ca-button" onClick={() => setAdding(true)}>
          <Icon name="plus" /> Add cluster
        </button>
        <button type="button" className="ca-button" onClick={refresh}>
          <Icon name="renew" /> Refresh
        </button>
        <label className="ca-search">
          <Icon name="search" />
          <input
            type="search"
            aria-label="Search clusters"
            placeholder="Search by name, server, identity, cause or label"
            value={view.search}
            onChange={event => changeView({search: event.target.value})}
          />
        </label>
        {(view.search || view.state || view.reason) && (
          <button type="button" className="ca-link" onClick={() => changeView(UNFILTERED)}>
            Clear filters
          </button>
        )}
      </div>
      {error && !loggedOut && (
        <Notice tone="bad">
          The clusters cannot be listed. {error.message}{' '}
          {loadedAt && (
            <>
              This is the list from <Time at={loadedAt} />.
            </>
          )}
        </Notice>
      )}
      {!rows && !error && <div className="ca-empty">Loading clusters…</div>}
      {rows && <Overview rows={rows} view={view} changeView={changeView} />}
      {open && <ClusterPanel key={open.id} row={open} onDiagnosed={refresh} onClose={() => changeView({cluster: ''})} />}
      {adding && <AddPanel draft={draft} onChange={setDraft} onAdded={showAdded} onClose={() => setAdding(false)} />}
    </div>
  );
}

function Overview({
  rows,
  view,
  changeView,
}: {
  rows: Row[];
  view: View;
  changeView: (change: Partial<View>) => void;
}): React.ReactElement {
  const {search, state, reason} = view;
  const [order, setOrder] = React.useState(WORST_FIRST);
  const ordered = React.useMemo(() => sorted(rows, order), [rows, order]);
  const matches = React.useMemo(() => filtered(ordered, search, state, reason), [ordered, search, state, reason]);
  if (rows.length === 0) {
    return (
      <div className="ca-empty">
        There is no cluster that you may see. Add one, or ask an admin for the permission “clusters, get”.
      </div>
    );
  }
  return (
    <>
      <Summary rows={rows} selected={state} onSelect={next => changeView({state: next, reason: ''})} />
      <Causes rows={rows} selected={reason} onSelect={next => changeView({reason: next, state: next && 'Failed'})} />
      {matches.length === 0 ? (
        <div className="ca-empty">No cluster matches the filters.</div>
      ) : (
        // The key takes a new filter back to the first page.
        <Table
          key={`${search}/${state}/${reason}`}
          rows={matches}
          order={order}
          onOrder={setOrder}
          onOpen={row => changeView({cluster: row.id})}
        />
      )}
    </>
  );
}
