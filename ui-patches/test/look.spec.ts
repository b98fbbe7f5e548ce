import {expect, type Locator} from '@playwright/test';
import {test} from './fixtures';
import {facts, FLEET_SIZE} from './stage';

const background = {light: 'rgb(255, 255, 255)', dark: 'rgb(48, 50, 55)'};

/** Lists the text that has less contrast with its background than WCAG's level AA asks for. */
function faintText(root: Locator): Promise<string[]> {
  return root.evaluate(container => {
    const pixel = document.createElement('canvas').getContext('2d', {willReadFrequently: true}) as CanvasRenderingContext2D;
    const luminance = (layers: string[]): number => {
      for (const colour of layers) {
        pixel.fillStyle = colour;
        pixel.fillRect(0, 0, 1, 1);
      }
      const [r = 0, g = 0, b = 0] = [...pixel.getImageData(0, 0, 1, 1).data].map(v =>
        v <= 10 ? v / 3295 : ((v / 255 + 0.055) / 1.055) ** 2.4,
      );
      return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (element: Element | null): string[] =>
      element ? [...behind(element.parentElement), getComputedStyle(element).backgroundColor] : [];
    return [...container.querySelectorAll('*')]
      .filter(element => [...element.childNodes].some(node => node instanceof Text && node.data.trim()))
      .filter(element => {
        const [back, text] = [luminance(behind(element)), luminance([getComputedStyle(element).color])];
        return Math.max(back / text, text / back) < 4.5;
      })
      .map(element => element.textContent);
  });
}

// These also leave screenshots in test-results. docs/cluster-access.png is one of them.
for (const theme of ['light', 'dark'] as const) {
  test(`is readable in the ${theme} theme`, async ({access, page}, info) => {
    const look = async (name: string, root: Locator): Promise<void> => {
      await page.mouse.move(0, 0);
      await page.screenshot({path: info.outputPath(`${name}.png`), fullPage: name === 'fleet'});
      expect(await faintText(root)).toEqual([]);
    };
    await page.emulateMedia({colorScheme: theme});
    await access.visit();
    await expect(access.rows).toHaveCount(FLEET_SIZE);
    await expect(access.region('Failures by cause')).toHaveCSS('background-color', background[theme]);
    await look('fleet', page.getByRole('main'));

    await access.open('gke-analytics');
    await access.button('Diagnose now').click();
    await expect(access.region('From argocd-server')).toBeVisible();
    await look('cluster', access.panel);
    await access.button('Close').click();

    await access.button('Add cluster').click();
    await access.button('EKS').click();
    await access.fill({'Cluster ARN': facts.eksName, 'Role to assume': facts.role});
    await access.button('Look up').click();
    await expect(access.panel.locator('pre')).toHaveCount(2);
    await look('add', access.panel);
  });
}

test('remembers the theme that was chosen', {tag: '@alone'}, async ({access, page}) => {
  await access.visit();
  await access.button('Use the dark theme').click();
  await page.reload();
  await expect(access.region('Failures by cause')).toHaveCSS('background-color', background.dark);
});

test('fits a narrow window', {tag: '@alone'}, async ({access, page}) => {
  await page.setViewportSize({width: 420, height: 800});
  await access.visit();
  await expect(access.rows).toHaveCount(FLEET_SIZE);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(420);
});
