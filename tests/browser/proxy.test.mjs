// The dashboard behind a real nginx with TLS, configured as in docs/reference/access.md.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { pipeline } from 'node:stream';
import { after, before, describe, it } from 'node:test';
import { signIn, SMALL_TRACE } from './signIn.mjs';
import { TestServer, waitUntil } from './support.mjs';

const NGINX = [...process.env.PATH.split(path.delimiter), '/usr/sbin']
  .map((directory) => path.join(directory, 'nginx'))
  .find((file) => fs.existsSync(file));
const MANUAL = fs.readFileSync(new URL('../../docs/reference/access.md', import.meta.url), 'utf8');
const DOCUMENTED = /```nginx\n(.*?)```/s.exec(MANUAL)[1];

function buildNginxConfig(daemonUrl, socket) {
  const passing = DOCUMENTED.replace('http://127.0.0.1:8480', daemonUrl);
  const stripping = (location) =>
    passing.replace('/tracedeck/', location).replace(daemonUrl, `${daemonUrl}/`);
  const directories = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
  return `
    daemon off; master_process off; pid nginx.pid; events {}
    http {
      access_log off; log_not_found off; absolute_redirect off;
      ${directories.map((name) => `${name}_temp_path ${name};`).join(' ')}
      server {
        listen unix:${socket} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        ${passing} ${stripping('/stripped')}
      }
    }`;
}

async function startNginx(server, socket) {
  const certify = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=test';
  const options = { cwd: server.directory, stdio: 'pipe' };
  execFileSync('openssl', `${certify} -keyout key.pem -out cert.pem`.split(' '), options);
  fs.writeFileSync(path.join(server.directory, 'nginx.conf'), buildNginxConfig(server.url, socket));
  const nginx = spawn(NGINX, ['-p', server.directory, '-c', 'nginx.conf', '-e', 'stderr'], {
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  await waitUntil(() => {
    assert.equal(nginx.exitCode, null, 'nginx did not start');
    return fs.existsSync(path.join(server.directory, 'nginx.pid'));
  }, 'nginx');
  return nginx;
}

describe('behind nginx', { skip: !NGINX && 'nginx is not installed' }, () => {
  let server, nginx, origin, socket;
  // nginx cannot take any free port, so this server binds one and forwards to its socket.
  const port = net.createServer((client) =>
    pipeline(client, net.connect(socket), client, () => {}),
  );
  before(async () => {
    await once(port.listen(0, '127.0.0.1'), 'listening');
    origin = `https://127.0.0.1:${port.address().port}`;
    server = await TestServer.start(['--auth', '--public-url', `${origin}/tracedeck`]);
    socket = path.join(server.directory, 'nginx.sock');
    nginx = await startNginx(server, socket);
  });
  after(async () => {
    port.close();
    if (nginx?.kill()) await once(nginx, 'close');
    await server?.stop();
  });

  for (const [prefix, how] of [
    ['tracedeck', 'passes on'],
    ['stripped', 'strips'],
  ]) {
    it(`works under a prefix that the proxy ${how}, also without its last slash`, async () => {
      const use = async (page) => {
        await signIn(page, server.token);
        assert.equal(page.url(), `${origin}/${prefix}/#/?from=link`);
        const [cookie] = await page.context().cookies();
        assert.deepEqual(
          [cookie.path, cookie.secure, cookie.httpOnly],
          [`/${prefix}/api/v1`, true, true],
        );

        const file = server.writeTrace(`${prefix}.json`, SMALL_TRACE);
        await page.locator('input[type=file]').first().setInputFiles(file);
        await page.getByRole('heading', { name: prefix, exact: true }).waitFor();

        const url = `${origin}/${prefix}/api/v1/runs/other/files/r.json`;
        const reply = await page.request.put(url, { data: fs.readFileSync(file) });
        assert.equal((await reply.json()).url, `${origin}/tracedeck/#/runs/other`);
      };
      // Without its slash, the page may request its assets from the parent path before it redirects.
      const expectedError = new RegExp(`${origin}/(app\\.|favicon)|MIME type`);
      const options = { baseUrl: origin, ignoreHTTPSErrors: true, expectedError };
      await server.withPage(`${prefix}#/?from=link`, use, options);
    });
  }
});
