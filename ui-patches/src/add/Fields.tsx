import * as React from 'react';
import {CLOUDS, EKS, EKS_NAME, GKE, GKE_ENDPOINTS} from './clouds';
import type {Draft, Plan} from './draft';
import {usesPublicRoots} from './endpoint';
import {Choice, Field, type Look} from './Field';

interface Props {
  draft: Draft;
  plan: Plan;
  /** Problems are pointed out once the user has tried to go on, not while they first type. */
  showProblems: boolean;
  onChange: (draft: Draft) => void;
}

export function Fields({draft, plan, showProblems, onChange}: Props): React.ReactElement {
  const {cloud, byName} = draft;
  const field = (name: string, look: Look): React.ReactElement => (
    <Field
      key={name}
      name={name}
      look={look}
      value={draft.text[name] ?? ''}
      problem={showProblems ? plan.problems[name] : undefined}
      onChange={value => onChange({...draft, text: {...draft.text, [name]: value}})}
    />
  );
  const caHint = usesPublicRoots(plan.cluster.server)
    ? 'Not used: public roots verify this endpoint.'
    : 'As PEM, or in base64 as in a kubeconfig.';
  return (
    <div>
      <section className="ca-box ca-section">
        <h3>Cluster</h3>
        <Choice
          label="Cloud"
          options={CLOUDS.map(option => [option, option.title])}
          value={cloud}
          onChange={next => onChange({...draft, cloud: next})}
        />
        <Choice
          label="How to find it"
          options={[
            [true, 'Look it up by name'],
            [false, 'Enter its endpoint'],
          ]}
          value={byName}
          onChange={next => onChange({...draft, byName: next})}
        />
        {byName && field('resource', cloud.resource)}
        {byName && cloud === GKE && field('endpoint', {label: 'Endpoint', options: GKE_ENDPOINTS})}
        {!byName && cloud === EKS && field(EKS_NAME.key, EKS_NAME)}
        {!byName && field('server', {label: 'API server', example: cloud.serverExample})}
        {!byName && field('ca', {label: 'CA certificate', hint: caHint, multiline: true})}
        {field('name', {label: 'Name in Argo CD', example: plan.cluster.name})}
      </section>
      <section className="ca-box ca-section">
        <h3>
          Identity <span className="ca-muted">Leave empty to use Argo CD’s own</span>
        </h3>
        {cloud.settings.map(setting => field(setting.key, setting))}
      </section>
      <section className="ca-box ca-section">
        <h3>
          Scope <span className="ca-muted">Leave empty for no limit</span>
        </h3>
        {field('project', {label: 'Project'})}
        {field('namespaces', {label: 'Namespaces', example: 'team-a, team-b'})}
        {Boolean(plan.cluster.namespaces?.length) && (
          <label className="ca-check">
            <input
              type="checkbox"
              checked={draft.clusterResources}
              onChange={event => onChange({...draft, clusterResources: event.target.checked})}
            />
            Also manage cluster-level resources
          </label>
        )}
      </section>
    </div>
  );
}
