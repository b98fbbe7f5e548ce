// Argo CD's UI is not in its Go module and cannot be built from npm. This stands in for it: the same
// React on window, the same call for extensions, the same theme classes, and the server's extensions.js.
import type {Page} from '@playwright/test';
import {readFileSync} from 'node:fs';

const packaged = (path: string): string => readFileSync(new URL(`../node_modules/${path}`, import.meta.url), 'utf8');

// The development build reports misuse, such as a missing key, on the console, where it fails the test.
const REACT = packaged('react/umd/react.development.js') + packaged('react-dom/umd/react-dom.development.js');

const SHELL = `
  const dark = matchMedia('(prefers-color-scheme: dark)').matches;
  document.body.style.background = dark ? '#100f0f' : '#dee6eb';
  window.extensionsAPI = {
    registerSystemLevelExtension(component, title, path) {
      const h = React.createElement, href = document.baseURI + path.slice(1);
      const content = location.href.startsWith(href) && h(component);
      ReactDOM.render(h('div', {className: dark ? 'theme-dark' : 'theme-light'}, h('nav', null, h('a', {href}, title)), h('main', null, content)),
        document.getElementById('app'));
    },
  };`;

const STYLE = `
  body { margin: 0 0 0 230px; font-family: sans-serif; }
  nav { position: fixed; inset: 0 auto 0 0; width: 190px; padding: 20px; background: #0f2733; }
  nav a { color: white; }`;

/** Puts the stand-in in place of each document, and keeps the base element that the server wrote. */
export async function serveStockShell(page: Page): Promise<void> {
  await page.route('**/stock-shell.js', route => route.fulfill({contentType: 'text/javascript', body: REACT + SHELL}));
  await page.route(
    url => /\/(cluster-access|login)$/.test(url.pathname),
    async route => {
      const response = await route.fetch();
      const base = /<base [^>]*>/.exec(await response.text())?.[0] ?? '';
      const head = `<meta charset="utf-8">${base}<link rel="icon" href="data:,"><style>${STYLE}</style>`;
      const scripts = '<script src="stock-shell.js"></script><script src="extensions.js"></script>';
      await route.fulfill({contentType: 'text/html', body: `<!doctype html>${head}<div id="app"></div>${scripts}`});
    },
  );
}
