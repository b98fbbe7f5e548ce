import type {CloudConfig, Cluster, LookUp} from '../api/types';
import {ACCOUNT, EKS, EKS_NAME, GKE, type Cloud, type Setting} from './clouds';
import {cleanCA, cleanServer, usesPublicRoots} from './endpoint';

/** The form as it was typed. */
export interface Draft {
  cloud: Cloud;
  /** Whether the cloud is asked for the endpoint and CA. Otherwise they are typed in. */
  byName: boolean;
  clusterResources: boolean;
  /** By field: resource, endpoint, server, ca, name, project, namespaces, or a setting's key. */
  text: Record<string, string>;
}

export const EMPTY_DRAFT: Draft = {cloud: GKE, byName: true, clusterResources: false, text: {}};

/** What a draft means. The request, the Secret and the command are all made from it. */
export interface Plan {
  cloud: Cloud;
  /** The server is empty until a cluster that is added by name has been looked up. */
  cluster: Cluster & {name: string};
  settings: [Setting, string][];
  lookUp?: LookUp;
  /** By field. A plan with problems is not to be used. */
  problems: Record<string, string>;
}

const MAX_LENGTH = 1224; // that of an external ID, the longest of the fields
const NAMESPACE = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

export function planOf({cloud, byName, clusterResources, text}: Draft): Plan {
  const problems: Plan['problems'] = {};
  const demand = (field: string, met: unknown, problem: string): void => {
    if (!met) {
      problems[field] ??= problem;
    }
  };
  const read = (field: string): string => {
    const value = text[field]?.trim() ?? '';
    demand(field, value.length <= MAX_LENGTH, `This is over the limit of ${MAX_LENGTH} characters.`);
    // A terminal acts on a pasted control character, however it is quoted.
    demand(field, !/[\p{Cc}\p{Cs}]/u.test(value), 'This holds a tab or another control character. Type it again.');
    return value;
  };

  const offered = cloud === EKS && !byName ? [EKS_NAME, ...cloud.settings] : cloud.settings;
  const settings = offered.map((setting): [Setting, string] => [setting, read(setting.key)]).filter(([, value]) => value);
  demand(EKS_NAME.key, !offered.includes(EKS_NAME) || read(EKS_NAME.key), 'Give the name that the cluster has in EKS.');
  demand(ACCOUNT.key, /^([^/\s]+\/[^/\s]+)?$/.test(read(ACCOUNT.key)), 'Use the form NAMESPACE/NAME.');

  const namespaces = [...new Set((text.namespaces ?? '').split(/[\s,]+/))].filter(Boolean);
  const misfit = namespaces.find(namespace => !NAMESPACE.test(namespace));
  demand('namespaces', !misfit, `“${misfit ?? ''}” is not a namespace. Use up to 63 lowercase letters, digits and hyphens.`);

  const cluster: Plan['cluster'] = {
    name: read('name'),
    server: '',
    project: read('project') || undefined,
    namespaces,
    clusterResources: clusterResources && namespaces.length > 0,
    config: {[cloud.configKey]: configOf(settings)},
  };
  if (byName) {
    const name = read('resource').replace(/\/+$/, '');
    demand('resource', cloud.resource.form.test(name), `Use the form ${cloud.resource.example}.`);
    cluster.name ||= name.slice(name.lastIndexOf('/') + 1);
    const endpoint = (cloud === GKE && read('endpoint')) || undefined;
    return {cloud, cluster, settings, problems, lookUp: {name, endpoint, project: cluster.project, config: cluster.config}};
  }

  cluster.name ||= cloud === EKS ? read(EKS_NAME.key) : '';
  demand('name', cluster.name, 'Give the cluster a name.');
  cluster.server = cleanServer(read('server')) ?? '';
  demand('server', cluster.server, 'Give the API server’s https:// address, with no user, password or query.');
  const caData = usesPublicRoots(cluster.server) ? '' : cleanCA(text.ca ?? '');
  demand('ca', caData !== undefined, 'Paste certificates only, as PEM or in base64, and 64 KiB at most.');
  if (caData) {
    cluster.config.tlsClientConfig = {caData};
  }
  return {cloud, cluster, settings, problems};
}

function configOf(settings: Plan['settings']): CloudConfig {
  return Object.fromEntries(
    settings.map(([setting, value]) => {
      const [namespace = '', name = ''] = value.split('/');
      return [setting.key, setting === ACCOUNT ? {namespace, name} : value];
    }),
  );
}

/** Completes the plan's cluster with what a look-up found. The rest of the form may have changed since. */
export function withFound({cloud, cluster}: Plan, found: Cluster): Plan['cluster'] {
  const implied = Object.entries(found.config[cloud.configKey] ?? {}).filter(
    ([key]) => !cloud.settings.some(setting => setting.key === key),
  );
  const caData = found.config.tlsClientConfig?.caData;
  const config = {[cloud.configKey]: {...Object.fromEntries(implied), ...cluster.config[cloud.configKey]}};
  return {...cluster, server: found.server, config: caData ? {...config, tlsClientConfig: {caData}} : config};
}
