import type {Cluster, ClusterAccounts, Diagnosis, LookUp, Settings, User} from './types';

/** A request that failed. Its status is 0 when there was no answer. */
export class RequestError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function asRequestError(error: unknown): RequestError {
  return error instanceof RequestError ? error : new RequestError(0, String(error));
}

/** Resolves a path under Argo CD's root path, which the server writes into the base element. */
export function address(path: string): string {
  return new URL(path, document.baseURI).href;
}

/** The browser adds the session's cookie, so every call is subject to the user's RBAC. */
async function request<T>(path: string, body?: object): Promise<T> {
  const options = body && {method: 'POST', headers: {'Content-Type': 'application/json'}, body: JSON.stringify(body)};
  const response = await fetch(address(`api/v1/${path}`), options).catch(() => {
    throw new RequestError(0, 'Argo CD did not answer. Check your connection, and that argocd-server is running.');
  });
  const reply = (await response.json().catch(() => undefined)) as (T & {message?: string}) | undefined;
  if (!response.ok || !reply) {
    const fallback = `The answer (HTTP ${response.status}) is not from Argo CD's API. Check any proxy in front of argocd-server.`;
    throw new RequestError(response.status, reply?.message ?? fallback);
  }
  return reply;
}

export const api = {
  clusters: async (): Promise<Cluster[]> => (await request<{items: Cluster[] | null}>('clusters')).items ?? [],
  addCluster: (cluster: Cluster): Promise<Cluster> => request('clusters', cluster),
  diagnose: (server: string): Promise<Diagnosis> => request('keyless/Diagnose', {cluster: server}),
  accounts: (server: string): Promise<ClusterAccounts> => request('keyless/ListClusterAccounts', {server}),
  lookUp: (lookUp: LookUp): Promise<Cluster> => request('keyless/LookUpCluster', lookUp),
  settings: (): Promise<Settings> => request('settings'),
  user: (): Promise<User> => request('session/userinfo'),
  logIn: (username: string, password: string): Promise<object> => request('session', {username, password}),
};
