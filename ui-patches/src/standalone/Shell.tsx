import * as React from 'react';
import {address, api} from '../api/client';
import type {User} from '../api/types';
import {useCall} from '../api/useCall';
import {Page} from '../Page';
import {Icon} from '../parts/Icon';
import {Login} from './Login';

const THEME_KEY = 'argocd-keyless/theme';

function initialTheme(): string {
  return localStorage.getItem(THEME_KEY) ?? (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light');
}

/** What Argo CD's UI would provide: a bar, the theme and the login. */
export function Shell(): React.ReactElement {
  const [theme, setTheme] = React.useState(initialTheme);
  const [loggingIn, setLoggingIn] = React.useState(false);
  const showLogin = React.useCallback(() => setLoggingIn(true), []);
  const [{value: user}, load] = useCall<User>();
  React.useEffect(() => load(api.user), [load, loggingIn]);

  const otherTheme = theme === 'dark' ? 'light' : 'dark';
  const switchTheme = (): void => {
    localStorage.setItem(THEME_KEY, otherTheme);
    setTheme(otherTheme);
  };
  return (
    <div className={`theme-${theme}`}>
      <div className="ca ca-shell">
        <header className="ca-shell__bar">
          <Icon name="key" />
          <span className="ca-shell__product">Argo CD</span>
          <h1>Cluster access</h1>
          <button type="button" className="ca-round" aria-label={`Use the ${otherTheme} theme`} onClick={switchTheme}>
            <Icon name="contrast" />
          </button>
          {!loggingIn &&
            (user?.loggedIn ? (
              <>
                <span>{user.username}</span>
                <a href={address('auth/logout')}>Log out</a>
              </>
            ) : (
              <button type="button" onClick={showLogin}>
                Log in
              </button>
            ))}
        </header>
        <main>{loggingIn ? <Login onLoggedIn={() => setLoggingIn(false)} /> : <Page onLoggedOut={showLogin} />}</main>
      </div>
    </div>
  );
}
