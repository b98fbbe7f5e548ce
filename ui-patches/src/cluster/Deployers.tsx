import * as React from 'react';
import {api} from '../api/client';
import type {ClusterAccounts} from '../api/types';
import {useLoaded} from '../api/useCall';
import {count} from '../parts/format';
import {Notice} from '../parts/Notice';

const APPS_NAMED = 3;

/** The projects whose apps deploy to a cluster, and the service accounts that act for them. */
export function Deployers({server}: {server: string}): React.ReactElement {
  const {value, error} = useLoaded(React.useCallback(() => api.accounts(server), [server]));
  return (
    <section className="ca-box ca-section" aria-label="Projects and accounts">
      <h3>Projects and accounts that deploy here</h3>
      {error && <Notice tone="bad">They cannot be listed. {error.message}</Notice>}
      {value?.accounts.length === 0 && <div className="ca-muted">No application that you may see deploys to this cluster.</div>}
      {value && value.accounts.length > 0 && <Accounts {...value} />}
    </section>
  );
}

function Accounts({impersonation: {enabled, enforced}, accounts}: ClusterAccounts): React.ReactElement {
  const actor = ({account, problem}: ClusterAccounts['accounts'][number]): React.ReactNode => {
    if (!enabled || (!enforced && problem?.reason === 'NoMatchingAccount')) {
      return (
        <>
          The cluster’s credential
          {account && <div className="ca-muted">{account} once impersonation is on</div>}
        </>
      );
    }
    return problem ? (
      <>
        <div className="ca-finding__reason ca-tone-bad">{problem.reason}</div>
        <div className="ca-muted">
          {problem.message}. {problem.fix}
        </div>
      </>
    ) : (
      account
    );
  };
  return (
    <table className="ca-deployers">
      <thead>
        <tr>
          <th>Project</th>
          <th>Acts as</th>
          <th>Applications</th>
        </tr>
      </thead>
      <tbody>
        {accounts.map((use, position) => (
          <tr key={String(position)}>
            <td>{use.project}</td>
            <td>{actor(use)}</td>
            <td>
              {use.apps.slice(0, APPS_NAMED).join(', ')}
              {use.apps.length > APPS_NAMED && ` and ${count(use.apps.length - APPS_NAMED)} more`}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
