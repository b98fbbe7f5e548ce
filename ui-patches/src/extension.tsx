// The page as a part of Argo CD's UI, which provides React, the navigation, the theme and the login.
import * as React from 'react';
import {address} from './api/client';
import {Page} from './Page';
import {addStyles} from './styles';

function goToLogin(): void {
  location.assign(address(`login?return_url=${encodeURIComponent(location.href)}`));
}

addStyles();
window.extensionsAPI.registerSystemLevelExtension(
  () => <Page onLoggedOut={goToLogin} />,
  'Cluster access',
  '/cluster-access',
  'fa-key',
);
