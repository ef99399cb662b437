// Finding runs in the list, and their details there and in a run's header.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import { after, before, describe, it } from 'node:test';
import { signIn, submitToken } from './signIn.mjs';
import { getButton, getUrlParams, TestServer, waitUntilEqual } from './support.mjs';
import { buildFlatTrace } from './traces.mjs';

const TRACE = JSON.stringify(buildFlatTrace(3));
const MARKUP = '<b>x</b>';

function uploadTrace(server, run, options = {}, body = TRACE) {
  const query = new URLSearchParams({ wait: body === TRACE ? 1 : 0, ...options });
  return server.api(`/runs/${run}/files/t.json?${query}`, { method: 'PUT', body });
}

const waitForRunNames = (page, names) =>
  waitUntilEqual(() => page.locator('.run-name').allInnerTexts(), names);

describe('the details of runs', () => {
  let server;
  before(async () => {
    server = await TestServer.start(['--retain-days', '30']);
    await uploadTrace(server, 'older', { project: 'llm', 'label.tp': 2, uploader: 'ci' });
    await uploadTrace(server, 'newer', { project: 'llm', 'label.tp': 8, note: `fused ${MARKUP}` });
    await uploadTrace(server, 'other', { project: MARKUP, 'label.tp': 8 });
  });
  after(() => server.stop());

  it('filters, searches, compares two selected runs, and shows their expiry', () =>
    server.withPage('', async (page) => {
      await page.getByRole('link', { name: MARKUP }).click();
      await waitForRunNames(page, ['other']);
      await page
        .locator('.runs-toolbar')
        .getByRole('button', { name: 'Project', exact: true })
        .click();
      await getButton(page, 'llm 2').click();
      await waitForRunNames(page, ['newer', 'older']);
      await getButton(page, 'Label').click();
      await getButton(page, 'tp 2').click();
      await getButton(page, '2 1').click();
      await waitForRunNames(page, ['older']);
      assert.deepEqual(getUrlParams(page), { project: 'llm', 'label.tp': '2' });
      await page.getByLabel('Select older to compare').check();

      await getButton(page, 'Remove the filter tp=2').click();
      await page.getByLabel('Search runs').fill('FUSED');
      await waitForRunNames(page, ['newer']);
      await page.getByLabel('Select newer to compare').check();
      const link = () => page.getByRole('link', { name: 'Compare' }).getAttribute('href');
      assert.equal(await link(), '#/runs/newer/compare?base=older');
      await getButton(page, 'Swap').click();
      await waitUntilEqual(link, '#/runs/older/compare?base=newer');

      await page.goto(`${server.url}/#/?uploader=ci`);
      await waitForRunNames(page, ['older']);
      await page.getByText(/deleted 30 days/).waitFor();
      await page.getByText('in 30 days').waitFor();
      await getButton(page, 'Pin older').click();
      await page.getByText('never', { exact: true }).waitFor();
      assert.equal((await server.api('/runs/older')).pinned, true);
    }));

  it('edits and renames a run in its header, and an old link follows', async () => {
    await uploadTrace(server, 'draft', { 'label.gone': 1, 'label.kept': 2 });
    const edit = async (page) => {
      await getButton(page, 'Details').click();
      await getButton(page, 'Edit').click();
      const dialog = page.getByRole('dialog');
      await dialog.getByLabel('Name').fill('other');
      await dialog.getByLabel('Labels').fill('kept=2\nflags = a=b');
      await dialog.getByLabel('Note').fill(MARKUP);
      await getButton(page, 'Save').click();
      await dialog.getByRole('alert').filter({ hasText: 'other' }).waitFor();

      await uploadTrace(server, 'draft', { 'label.meanwhile': 3 });
      await dialog.getByLabel('Name').fill('final');
      await getButton(page, 'Save').click();
      await page.waitForURL(/#\/runs\/final\/stats$/);
      await page.locator('header').getByText(MARKUP).waitFor();
      assert.deepEqual((await server.api('/runs/final')).labels, {
        flags: 'a=b',
        kept: '2',
        meanwhile: '3',
      });

      await page.goto(`${server.url}/#/runs/draft?clock=raw`);
      await page.waitForURL(/#\/runs\/final\?clock=raw$/);
      const [download] = await Promise.all([
        page.waitForEvent('download'),
        page.getByRole('link', { name: 'Download the file' }).click(),
      ]);
      assert.equal(fs.readFileSync(await download.path(), 'utf8'), TRACE);
    };
    await server.withPage('#/runs/draft/stats', edit, { expectedError: /409/ });
  });

  it('sorts and pages on the server', async () => {
    const names = Array.from({ length: 52 }, (_, index) => `page-${100 + index}`);
    await Promise.all(
      [0, 1].map(async (half) => {
        for (const name of names.filter((_, index) => index % 2 === half)) {
          await uploadTrace(server, name, { project: 'many' }, 'junk');
        }
      }),
    );
    await server.withPage('#/?project=many&runs.sort=name&page=9', async (page) => {
      await waitForRunNames(page, names.slice(50));
      await getButton(page, 'Run').click();
      await page.getByText('1–50 of 52 runs').waitFor();
      await getButton(page, 'Next page').click();
      await waitForRunNames(page, ['page-101', 'page-100']);
    });
  });
});

describe('the list of runs with sign-in', () => {
  let server;
  before(async () => {
    server = await TestServer.start(['--auth']);
    await uploadTrace(server, 'job', { uploader: 'someone else' });
  });
  after(() => server.stop());

  it("takes the uploader from the token, and offers only what the user's scope allows", async () => {
    const actions = ['Choose files', 'Pin job', 'Edit job', 'Delete job'];
    for (const [scope, allowed] of Object.entries({ read: 0, write: 3 })) {
      const extraHTTPHeaders = { Authorization: `Bearer ${server.createToken(scope, scope)}` };
      const use = async (page) => {
        await page.getByRole('link', { name: 'first admin' }).waitFor();
        await waitUntilEqual(
          () => Promise.all(actions.map((name) => getButton(page, name).count())),
          actions.map((_, index) => Number(index < allowed)),
        );
      };
      await server.withPage('', use, { extraHTTPHeaders });
    }
  });

  it('sends an upload again after an overload, a restart and the end of a session', () => {
    const use = async (page) => {
      await signIn(page, server.createToken('write', 'brief'));
      const errorStatuses = [429, 503];
      const reject = (route) =>
        route.fulfill({ status: errorStatuses.shift(), headers: { 'Retry-After': '0.01' } });
      await page.route(/\/files\?/, reject, { times: errorStatuses.length });
      // Only the upload may find that the session has ended.
      await page.route(/\/runs\?/, (route) => route.fulfill({ json: { rows: [], total: 0 } }));
      server.runTokenCommand('revoke', 'brief');
      const file = server.writeTrace('patient.json', buildFlatTrace(2));
      await page.locator('input[type=file]').first().setInputFiles(file);
      await submitToken(page, server.createToken('write', 'fresh'));
      await page.waitForURL(/#\/runs\/patient$/);
      assert.deepEqual(errorStatuses, []);
      assert.equal((await server.api('/runs/patient')).uploader, 'fresh');
    };
    return server.withPage('', use, { expectedError: /401|429|503/, storageState: {} });
  });
});

describe('the size limit', () => {
  const MAX_BYTES = 2_000_000;
  let server;
  before(async () => {
    server = await TestServer.start(['--retain-bytes', String(MAX_BYTES)]);
  });
  after(() => server.stop());

  it('flags an unusable run for deletion, and no usable run that it would not displace', async () => {
    const setIdle = (run) => {
      using catalogue = new DatabaseSync(`${server.directory}/data/catalogue.sqlite`, {
        timeout: 10_000,
      });
      catalogue
        .prepare("UPDATE runs SET touched = '2020-01-01T00:00:00.000Z' WHERE name = ?")
        .run(run);
    };
    await uploadTrace(server, 'usable');
    await uploadTrace(server, 'unusable', {}, randomBytes(MAX_BYTES));
    await waitUntilEqual(
      async () => (await server.api('/runs/unusable/traces')).rows[0].status,
      'failed',
    );
    const assertNextDeletions = (expected) =>
      server.withPage('', async (page) => {
        await page.getByText('when full', { exact: true }).first().waitFor();
        const rows = page.getByRole('row').filter({ hasText: 'deleted next' });
        assert.deepEqual(await rows.locator('.run-name').allInnerTexts(), expected);
      });
    setIdle('usable');
    await assertNextDeletions([]);
    setIdle('unusable');
    await assertNextDeletions(['unusable']);
  });
});
