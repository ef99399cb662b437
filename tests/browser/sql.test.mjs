// The SQL console, and the download of a replay script, on a simulated run.
import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import {
  captureDownload,
  getButton,
  getTableCells,
  getUrlParams,
  TestServer,
  waitUntilEqual,
  waitUntilIdle,
} from './support.mjs';

const MARKUP = '<img src=x onerror=alert(1)>';
const ENDLESS = 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n';

const getEditor = (page, name = 'SQL') => page.getByRole('textbox', { name, exact: true });

async function runQuery(page, sql, name) {
  await getEditor(page, name).fill(sql);
  await page.keyboard.press('Control+Enter');
}

describe('the SQL view', () => {
  let server;
  let traces;
  before(async () => {
    server = await TestServer.start();
    const { files } = server.simulate(['--ranks', 2, '--tp', 1, '--layers', 1, '--steps', 1]);
    traces = await server.upload('demo', files);
  });
  after(() => server.stop());

  it('runs a query, stores it in the URL, and downloads it', () =>
    server.withPage('#/runs/demo/sql', async (page) => {
      const sql = `SELECT '${MARKUP}' AS a, 9007199254740993 AS a, NULL AS b`;
      const cells = [[MARKUP, '9007199254740993', 'NULL']];
      await runQuery(page, sql);
      await waitUntilEqual(() => getTableCells(page), cells);
      assert.equal(getUrlParams(page).sql, sql);
      const csv = await captureDownload(page, () => getButton(page, 'Download as CSV').click());
      assert.deepEqual(csv, {
        name: 'demo-query.csv',
        text: `a,a,b\n${MARKUP},9007199254740993,\n`,
      });

      await getButton(page, 'Examples').click();
      await getButton(page, 'Bandwidth by collective and message size').click();
      await page.getByText('busbw_gbps', { exact: true }).last().waitFor();
      await page.goBack();
      await waitUntilEqual(() => getTableCells(page), cells);
      assert.equal(await getEditor(page).inputValue(), sql);
    }));

  it('selects the error location, inserts a column name, stops a query, and reports truncation', () =>
    server.withPage(
      '#/runs/demo/sql',
      async (page) => {
        await runQuery(page, "SELECT '😀',\n  nope FROM info");
        assert.match(await page.getByRole('alert').textContent(), /no such column: nope/);
        const selection = (area) => area.value.slice(area.selectionStart, area.selectionEnd);
        await waitUntilEqual(() => getEditor(page).evaluate(selection), 'nope');
        await page.getByRole('searchbox', { name: 'Find a table or column' }).fill('world_size');
        await getButton(page, 'world_size').click();
        await getButton(page, 'Run').click();
        await waitUntilEqual(() => getTableCells(page), [['😀', '2']]);

        await runQuery(page, ENDLESS);
        await getButton(page, 'Stop').click();
        await page.getByText('The query was stopped').waitFor();
        await runQuery(page, ENDLESS.replace('max(i)', 'i'));
        await page.getByText('truncated to 10,000 rows').waitFor();
      },
      { expectedError: /400/ },
    ));

  it('queries each rank, links a node to its own trace, and offers its replay', () =>
    server.withPage('#/runs/demo/sql', async (page) => {
      await getButton(page, 'Each rank').click();
      const sql = "SELECT min(id) AS node FROM named_nodes WHERE name = 'aten::mm'";
      await runQuery(page, sql, 'On each rank');
      await waitUntilEqual(
        async () => (await getTableCells(page)).map(([rank]) => rank),
        ['0', '1'],
      );
      await page.locator('.table-row').last().getByRole('link').click();
      await waitUntilIdle(page);
      assert.equal(getUrlParams(page).trace, String(traces.find(({ rank }) => rank === 1).id));
      const link = page.getByRole('link', { name: 'Replay script' });
      const script = await captureDownload(page, () => link.click());
      assert.match(script.text, /"operator": "aten::mm"/);
    }));
});
