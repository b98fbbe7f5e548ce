import * as React from 'react';
import {address, api} from '../api/client';
import {useCall, useLoaded} from '../api/useCall';
import {Notice} from '../parts/Notice';

export function Login({onLoggedIn}: {onLoggedIn: () => void}): React.ReactElement {
  const [username, setUsername] = React.useState('');
  const [password, setPassword] = React.useState('');
  const [attempt, start] = useCall<unknown>();
  const settings = useLoaded(api.settings).value;
  const sso = settings?.oidcConfig ?? settings?.dexConfig?.connectors?.[0];
  const submit = (event: React.FormEvent): void => {
    event.preventDefault();
    start(() => api.logIn(username.trim(), password).then(onLoggedIn));
  };
  return (
    <form className="ca-login ca-box" aria-label="Log in" onSubmit={submit}>
      <h2>Log in to Argo CD</h2>
      {sso && (
        <a className="ca-button" href={address(`auth/login?return_url=${encodeURIComponent(location.href)}`)}>
          Log in with {sso.name || 'SSO'}
        </a>
      )}
      {!(sso && settings?.userLoginsDisabled) && (
        <>
          <label className="ca-field">
            <span>Username</span>
            <input required autoComplete="username" value={username} onChange={event => setUsername(event.target.value)} />
          </label>
          <label className="ca-field">
            <span>Password</span>
            <input
              required
              type="password"
              autoComplete="current-password"
              value={password}
              onChange={event => setPassword(event.target.value)}
            />
          </label>
          {attempt.error && <Notice tone="bad">{attempt.error.message}</Notice>}
          <button type="submit" className="ca-button" disabled={attempt.busy}>
            Log in
          </button>
        </>
      )}
    </form>
  );
}
