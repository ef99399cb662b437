// Lists of calls, launches and matches that are too long to load at once.
import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import { captureDownload, TestServer, waitUntilEqual } from './support.mjs';

const FIRST_ROWS = 500;
/** The calls of each operator: one more than the dashboard loads by default, and far fewer. */
const CALLS = { 'acme::many': 5001, 'acme::few': 600 };

/** Call i of an operator launches one kernel of i µs. */
function buildRepetitiveTrace() {
  const traceEvents = [];
  let ts = 1000;
  const span = (cat, name, start, dur, args) => {
    const pid = cat === 'kernel' ? 0 : 1;
    traceEvents.push({ ph: 'X', cat, name, pid, tid: 7, ts: start, dur, args });
  };
  for (const [name, count] of Object.entries(CALLS)) {
    for (let us = 1; us <= count; us++) {
      span('cpu_op', name, ts, 4);
      span('cuda_runtime', 'cudaLaunchKernel', ts + 1, 2, { correlation: ts });
      span('kernel', `${name}_kernel`, ts + 5, us, { correlation: ts, device: 0, stream: 7 });
      ts += us + 10;
    }
  }
  return { schemaVersion: 1, traceEvents };
}

/** A column of the CSV that the list in `region` downloads. */
async function downloadColumn(page, region, column) {
  const { text } = await captureDownload(page, () =>
    region.getByRole('button', { name: 'CSV' }).click(),
  );
  const [header, ...rows] = text
    .trim()
    .split(/\r?\n/)
    .map((line) => line.split(','));
  return rows.map((row) => Number(row[header.indexOf(column)]));
}

/** The cells whose text begins outside them. The last calls start after 12,000 ms. */
function getClippedCells(region) {
  return region.locator('.table-row > *').evaluateAll((cells) => {
    const range = document.createRange();
    const isClipped = (cell) => {
      range.selectNodeContents(cell);
      return range.getBoundingClientRect().left < cell.getBoundingClientRect().left;
    };
    return cells
      .filter((cell) => cell.textContent && isClipped(cell))
      .map((cell) => cell.textContent);
  });
}

function buildDescendingRange(from, length) {
  return Array.from({ length }, (_, index) => from - index);
}

describe('long lists', () => {
  let server;
  let kernels;
  before(async () => {
    server = await TestServer.start();
    const [trace] = await server.upload('long', [
      server.writeTrace('long.json', buildRepetitiveTrace()),
    ]);
    const { rows } = await server.api(`/traces/${trace.id}/kernels?fold=1`);
    kernels = Object.fromEntries(rows.map((row) => [row.op, row]));
  });
  after(() => server.stop());

  const lists = [
    ['Calls', 'gpu_us', ({ shape }) => `operators?shape=${shape}`],
    ['Launches', 'duration_us', ({ node }) => `kernels?node=${node}`],
  ];
  for (const [name, column, getRoute] of lists) {
    it(`loads the longest ${name.toLowerCase()} first, and the rest on request`, () =>
      server.withPage(`#/runs/long/${getRoute(kernels['acme::many'])}`, async (page) => {
        const count = CALLS['acme::many'];
        const list = page.getByRole('region', { name, exact: true });
        const loadAll = list.getByRole('button', { name: 'Load all' });
        await list.getByText('The longest 500 of 5,001').waitFor();
        assert.deepEqual(
          await downloadColumn(page, list, column),
          buildDescendingRange(count, FIRST_ROWS),
        );
        assert.deepEqual(await getClippedCells(list), []);

        await loadAll.click();
        await waitUntilEqual(() => loadAll.count(), 0);
        assert.deepEqual(
          await downloadColumn(page, list, column),
          buildDescendingRange(count, count),
        );

        await page.goto(`${server.url}/#/runs/long/${getRoute(kernels['acme::few'])}`);
        await list.getByText(`${CALLS['acme::few']} rows`).waitFor();
        assert.equal(await loadAll.count(), 0);
      }));
  }

  it('lists the first matches of a search, in the selected sort order', () =>
    server.withPage('#/runs/long/tree?q=many_kernel&matches.sort=gpu_us', async (page) => {
      await page.getByText('The first 500 of 5,001 matches').waitFor();
      const shortest = buildDescendingRange(FIRST_ROWS, FIRST_ROWS).reverse();
      assert.deepEqual(await downloadColumn(page, page, 'gpu_us'), shortest);
    }));
});
