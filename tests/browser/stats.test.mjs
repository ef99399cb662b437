// The statistics view, on two ranks' vacc logs and on a plain Chrome trace.
import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import { fileURLToPath } from 'node:url';
import {
  captureDownload,
  getRegion,
  getTableCells,
  getUrlParams,
  TestServer,
  waitUntilIdle,
} from './support.mjs';

const LOGS = ['train-rank-0_4242.log', 'train-rank-1_4243.log'].map((name) =>
  fileURLToPath(new URL(`../data/vacc/${name}`, import.meta.url)),
);
const MARKUP = '<img src=x onerror=alert(1)>';
const span = (cat, name, ts, dur) => ({ ph: 'X', pid: 1, tid: 1, cat, name, ts, dur });
const PLAIN = [span('io', 'read', 0, 10), span('io', 'read', 20, 30), span('ui', MARKUP, 60, 5)];

describe('the statistics view', () => {
  let server;
  before(async () => {
    server = await TestServer.start();
    await server.upload('vacc', LOGS);
    await server.upload('plain', [server.writeTrace('plain.json', PLAIN)]);
  });
  after(() => server.stop());

  it('opens a vacc log on the combined categories, one click from all schedulers', () =>
    server.withPage('#/runs/vacc/stats', async (page) => {
      await waitUntilIdle(page);
      const rows = await getTableCells(getRegion(page, 'DLC + ODSP + VCCL'));
      // 6062, 1461 and 139 µs.
      assert.deepEqual(
        rows.map((cells) => [cells[0], cells[4]]),
        [
          ['matmul', '79.1%'],
          ['all_reduce', '19.1%'],
          ['rms_norm', '1.8%'],
        ],
      );
      await page.getByRole('link', { name: 'All ranks’ schedulers' }).click();
      await page.getByText('scheduler', { exact: true }).nth(1).waitFor();
      assert.equal(await page.getByText('vacc-dlc').count(), 0);
    }));

  it('downloads a category, and links to its longest span', () =>
    server.withPage('#/runs/plain/stats', async (page) => {
      await waitUntilIdle(page);
      assert.equal((await getTableCells(getRegion(page, 'All categories')))[1][0], MARKUP);
      await getRegion(page, 'Categories').getByText('io', { exact: true }).click();
      const table = getRegion(page, 'io');
      const csv = await captureDownload(page, () =>
        table.getByRole('button', { name: /CSV/ }).click(),
      );
      assert.match(csv.text, /read,io,2,40,100,20,10,20,28,30/);

      await table.getByRole('link').click();
      await waitUntilIdle(page);
      const { trace, node } = getUrlParams(page);
      assert.equal((await server.api(`/traces/${trace}/nodes/${node}`)).duration_us, 30);
    }));
});
