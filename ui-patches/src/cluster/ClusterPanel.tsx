import * as React from 'react';
import {api} from '../api/client';
import type {Diagnosis} from '../api/types';
import {useCall} from '../api/useCall';
import {STATE_TONES, type Row} from '../fleet/model';
import {count, duration, Time} from '../parts/format';
import {Icon, Mark} from '../parts/Icon';
import {Notice} from '../parts/Notice';
import {Panel} from '../parts/Panel';
import {Chain} from './Chain';
import {Deployers} from './Deployers';
import type {CacheUse} from './links';

interface Props {
  row: Row;
  onDiagnosed: () => void;
  onClose: () => void;
}

export function ClusterPanel({row, onDiagnosed, onClose}: Props): React.ReactElement {
  const {server, info} = row.cluster;
  const cache = info?.cacheInfo?.lastCacheSyncTime ? 'passed' : 'not in use';
  const [diagnosis, start] = useCall<Diagnosis>();
  // The status is the controller's, so a diagnosis that agrees with it tells the same in more detail.
  const controllerView = diagnosis.value?.controllerView;
  const confirmed = controllerView && controllerView.failure?.reason === row.failure?.reason;
  const diagnose = (
    <button
      type="button"
      className="ca-button"
      // A diagnosis goes by the server, so it would be that of the other Secret.
      disabled={diagnosis.busy || row.failure?.reason === 'DuplicateServer'}
      onClick={() => start(() => api.diagnose(server).finally(onDiagnosed))}
    >
      <Icon name={diagnosis.busy ? 'renew' : 'pulse'} spin={diagnosis.busy} /> Diagnose now
    </button>
  );
  const refusal = diagnosis.error && <Notice tone="bad">The diagnosis did not run. {diagnosis.error.message}</Notice>;
  return (
    <Panel title={row.name} subtitle={server} actions={diagnose} notice={refusal} onClose={onClose}>
      <section className="ca-box ca-section" aria-label="Status">
        <div className="ca-section__head">
          <h3 className="ca-state">
            <Mark tone={STATE_TONES[row.state]} /> {row.state}
          </h3>
          <span className="ca-muted">
            {row.report.checkedAt ? (
              <>
                checked <Time at={row.report.checkedAt} />
              </>
            ) : (
              row.state === 'Unknown' && (info?.connectionState?.message || 'not probed yet')
            )}
          </span>
        </div>
        {!confirmed && <Chain report={{...row.report, failure: row.failure, stages: undefined}} cache={cache} />}
      </section>
      {diagnosis.value && <Views diagnosis={diagnosis.value} cache={cache} />}
      <Facts row={row} />
      <Deployers server={server} />
    </Panel>
  );
}

function Views({diagnosis, cache}: {diagnosis: Diagnosis; cache: CacheUse}): React.ReactElement {
  const {controllerView, controllerProblem, serverView} = diagnosis;
  // Only the controller has a cache, so a failure there is no disagreement.
  const controllerFailure = controllerView?.failure?.stage === 'cache' ? undefined : controllerView?.failure;
  const views = [
    {title: 'From the application controller', role: 'syncs and watches', report: controllerView},
    {title: 'From argocd-server', role: 'serves logs, the terminal and actions', report: serverView},
  ];
  return (
    <>
      {controllerView && controllerFailure?.reason !== serverView.failure?.reason && (
        <Notice tone="warn">
          The two components get different results. Both need the same cloud identity and a way to the cluster.
        </Notice>
      )}
      {views.map(({title, role, report}) => (
        <section key={title} className="ca-box ca-section" aria-label={title}>
          <div className="ca-section__head">
            <h3>
              {title} <span className="ca-muted">which {role}</span>
            </h3>
            <span className="ca-muted">
              <Time at={report?.checkedAt} />
            </span>
          </div>
          {report ? (
            <Chain report={report} cache={report === serverView ? 'left out' : cache} />
          ) : (
            <Notice tone="warn">{controllerProblem}</Notice>
          )}
        </section>
      ))}
    </>
  );
}

function Facts({row}: {row: Row}): React.ReactElement {
  const {report, cluster} = row;
  const expiry = report.credentialExpiry;
  const facts: [string, React.ReactNode][] = [
    ['Provider', row.provider],
    ['Cloud identities', report.identities?.join('\n→ ')],
    ['Known to the cluster as', report.identity],
    ['Kubernetes', cluster.info?.serverVersion],
    ['Latency', report.latencyMillis && duration(report.latencyMillis)],
    ['Last success', report.lastSuccess && <Time at={report.lastSuccess} />],
    [
      'Credential expiry',
      expiry && (
        <span>
          <Time at={expiry} />
          {row.renews && ', renews itself'}
        </span>
      ),
    ],
    ['Applications', count(cluster.info?.applicationsCount ?? 0)],
    ['Namespaces', cluster.namespaces?.join(', ') || 'All'],
    ['Owning project', cluster.project],
  ];
  return (
    <section className="ca-box ca-section" aria-label="Access">
      <h3>Access</h3>
      <dl className="ca-facts">
        {facts
          .filter(([, value]) => value)
          .map(([term, value]) => (
            <div key={term}>
              <dt>{term}</dt>
              <dd>{value}</dd>
            </div>
          ))}
      </dl>
    </section>
  );
}
