// Publishing from the dashboard, to a mock of MLflow.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { after, before, describe, it } from 'node:test';
import { fileURLToPath } from 'node:url';
import { getButton, TestServer, waitUntilIdle } from './support.mjs';
import { buildFlatTrace } from './traces.mjs';

const MOCK = fileURLToPath(new URL('../support/mlflow_mock.py', import.meta.url));

async function startWithRun(flags) {
  const server = await TestServer.start(flags);
  await server.upload('job', [server.writeTrace('flat.json', buildFlatTrace(3))]);
  return server;
}

describe('publishing to MLflow', () => {
  let mock, mlflowUrl, server;
  before(async () => {
    mock = spawn('python3', [MOCK]);
    mlflowUrl = String(await once(mock.stdout, 'data')).trim();
    server = await startWithRun(['--mlflow-uri', mlflowUrl]);
  });
  after(async () => {
    mock.stdin.end();
    await server.stop();
  });

  it('shows a failure, and then the link to the new run', () =>
    server.withPage('#/runs/job', async (page) => {
      await getButton(page, 'MLflow').click();
      const dialog = page.getByRole('dialog', { name: 'Publish to MLflow' });
      await getButton(dialog, 'An existing run').click();
      await dialog.getByLabel('MLflow run').fill(`${mlflowUrl}/#/experiments/1/runs/absent`);
      await getButton(dialog, 'Publish').click();
      assert.match(await dialog.getByRole('alert').textContent(), /failed.*Run not found/);

      await getButton(dialog, 'A new run').click();
      await dialog.getByLabel('Experiment').fill('profiles');
      await getButton(dialog, 'Both').click();
      await dialog.getByLabel('Upload the traces too').check();
      await getButton(dialog, 'Publish').click();
      await dialog.getByText(/^Published /).waitFor();

      const { publication } = await server.api('/runs/job/mlflow');
      const { format, traces, experiment } = publication.options;
      assert.deepEqual([format, traces, experiment], ['both', true, 'profiles']);
      assert.equal(await dialog.getByRole('link').getAttribute('href'), publication.url);
      assert.equal(await getButton(dialog, 'The same run').getAttribute('aria-pressed'), 'true');
    }));
});

describe('a daemon without MLflow', () => {
  let server;
  before(async () => (server = await startWithRun([])));
  after(() => server.stop());

  it('has no button for it', () =>
    server.withPage('#/runs/job', async (page) => {
      await waitUntilIdle(page);
      assert.equal(await getButton(page, 'MLflow').count(), 0);
    }));
});
