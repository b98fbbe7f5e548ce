import * as React from 'react';
import {api} from '../api/client';
import type {Cluster, LookUp} from '../api/types';
import {useCall, useLoaded} from '../api/useCall';
import {Icon} from '../parts/Icon';
import {Notice} from '../parts/Notice';
import {Panel} from '../parts/Panel';
import {Code} from './Code';
import {planOf, withFound, type Draft} from './draft';
import {commandOf, secretOf} from './equivalents';
import {fieldID} from './Field';
import {Fields} from './Fields';

const FORM = 'ca-add';

interface Props {
  draft: Draft;
  onChange: (draft: Draft) => void;
  onAdded: (cluster: Cluster) => void;
  onClose: () => void;
}

export function AddPanel({draft, onChange, onAdded, onClose}: Props): React.ReactElement {
  const namespace = useLoaded(api.settings).value?.controllerNamespace;
  const [tried, setTried] = React.useState(false);
  const [lookedUp, setLookedUp] = React.useState<{asked: LookUp; found: Cluster}>();
  const [{busy, error}, start] = useCall<unknown>();

  const plan = planOf(draft);
  const {lookUp} = plan;
  const problemFields = Object.keys(plan.problems)
    .map(name => `#${fieldID(name)}`)
    .join();
  const current = lookedUp && lookedUp.asked.name === lookUp?.name && lookedUp.asked.endpoint === lookUp.endpoint;
  const cluster = current ? withFound(plan, lookedUp.found) : plan.cluster;

  const completed = async (): Promise<Cluster> => {
    if (!lookUp) {
      return cluster;
    }
    const found = await api.lookUp(lookUp);
    setLookedUp({asked: lookUp, found});
    return withFound(plan, found);
  };
  const attempt = (call: () => Promise<unknown>): void => {
    setTried(true);
    if (problemFields) {
      document.querySelector<HTMLElement>(problemFields)?.focus();
    } else {
      start(call);
    }
  };
  const submit = (event: React.FormEvent): void => {
    event.preventDefault();
    attempt(() => completed().then(api.addCluster).then(onAdded));
  };

  const add = (
    <button type="submit" form={FORM} className="ca-button" disabled={busy}>
      <Icon name={busy ? 'renew' : 'plus'} spin={busy} /> Add
    </button>
  );
  const refusal = error && <Notice tone="bad">{error.message}</Notice>;
  const incomplete = <div className="ca-muted">Shown once the form is complete.</div>;
  return (
    <Panel
      title="Add a cluster"
      subtitle="No key is stored, and nothing is created in the cluster."
      actions={add}
      notice={refusal}
      onClose={onClose}
    >
      <form id={FORM} className="ca-add" onSubmit={submit}>
        <Fields draft={draft} plan={plan} showProblems={tried} onChange={onChange} />
        <div>
          <Code wrap title="The same as a command" text={problemFields ? undefined : commandOf(plan)}>
            {incomplete}
          </Code>
          <Code title="The same as a Secret" text={problemFields || !cluster.server ? undefined : secretOf(cluster, namespace)}>
            {lookUp ? (
              <div className="ca-section__head">
                <span className="ca-muted">A Secret holds the endpoint and CA. Argo CD can ask {plan.cloud.title} for them.</span>
                <button type="button" className="ca-button" disabled={busy} onClick={() => attempt(completed)}>
                  <Icon name="search" /> Look up
                </button>
              </div>
            ) : (
              incomplete
            )}
          </Code>
        </div>
      </form>
    </Panel>
  );
}
