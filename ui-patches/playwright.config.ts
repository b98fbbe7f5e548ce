import {defineConfig} from '@playwright/test';
import type {Options} from './test/fixtures';
import {stage} from './test/stage';

export default defineConfig<Options>({
  testDir: 'test',
  // The tests share one installation, and some of them add clusters for a while.
  workers: 1,
  forbidOnly: true,
  reporter: 'list',
  timeout: 240_000,
  expect: {timeout: 60_000},
  use: {
    viewport: {width: 1440, height: 900},
    actionTimeout: 60_000,
    screenshot: 'only-on-failure',
    contextOptions: {reducedMotion: 'reduce'},
    launchOptions: {
      executablePath: stage.browser,
      args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--no-proxy-server', '--disable-quic', '--disable-gpu'],
    },
  },
  projects: [
    {name: 'alone', use: {shell: 'alone'}, grepInvert: /@extension/},
    {name: 'extension', use: {shell: 'extension'}, grepInvert: /@alone/},
  ],
});
