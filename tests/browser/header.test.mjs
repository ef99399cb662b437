// The header with all its controls, in a narrow window.
import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import { TestServer } from './support.mjs';

const RUN = 'llama-70b-nightly';

describe('the header', () => {
  let server;
  before(async () => {
    server = await TestServer.start(['--auth']);
    await server.upload(RUN, server.simulate(['--ranks', 2, '--captures', 2]).files);
  });
  after(() => server.stop());

  it("shows the run's full name and every control in 1,024 pixels", () => {
    const options = {
      viewport: { width: 1024, height: 700 },
      extraHTTPHeaders: { Authorization: `Bearer ${server.token}` },
    };
    const check = async (page) => {
      await page.getByLabel('Capture', { exact: true }).waitFor();
      await page.getByRole('button', { name: 'Account' }).waitFor();
      const clipped = await page
        .locator('.top-bar, .top-bar h1, .run-bar, .tabs, .table-grid')
        .evaluateAll((parts) =>
          parts.filter((part) => part.scrollWidth > part.clientWidth).map((part) => part.innerText),
        );
      assert.deepEqual(clipped, []);
    };
    return server.withPage(`#/runs/${RUN}`, check, options);
  });
});
