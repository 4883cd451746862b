import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join, resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import * as t from '../support/index.js';
import { start } from '../support/process.js';

const DIST = resolve(process.env.KAPPLY_DIST ?? 'dist');
const manifests = () => t.workspace({ 'app.yaml': t.configMap('settings') });

test.concurrent('a plain deploy loads none of the packages that are set aside as lazy', async () => {
  const { kubeconfig } = await t.freshNamespace();
  const workspace = manifests().write({
    'spy.cjs': "process.on('exit', () => console.error(Object.keys(require.cache).join('\\n')));",
  });
  const env = { NODE_OPTIONS: '--require ./spy.cjs' };
  const run = await t.runAction({ manifests: 'app.yaml', inventory: 'shop', kubeconfig }, { workspace, env });
  const lazy = readdirSync(DIST).filter((file) => /^(actions-|undici)/.test(file));
  expect([run.code, lazy.length > 0, run.stderr]).toEqual([0, true, expect.stringContaining('index.js')]);
  expect(lazy.filter((file) => run.stderr.includes(file))).toEqual([]);
});

test.concurrent('the command line gets its OIDC token through a proxy, and never prints it', async () => {
  const { name } = await t.freshNamespace();
  const tunnels: unknown[] = [];
  const issuer = createServer((_, response) => response.end(JSON.stringify({ value: t.bed.token })));
  const proxy = createServer().on('connect', (request, socket) => {
    tunnels.push(request.url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    issuer.emit('connection', socket);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const env = {
    GITHUB_ACTIONS: 'true',
    ACTIONS_ID_TOKEN_REQUEST_URL: 'http://issuer.test/token?api-version=2',
    ACTIONS_ID_TOKEN_REQUEST_TOKEN: 'job',
    http_proxy: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`,
  };
  const login = ['--server', t.bed.server, '--certificate-authority', t.bed.certificateAuthority];
  const args = ['plan', 'app.yaml', '--inventory', 'shop', '-n', name, '--json', ...login];
  const run = await t.runCli(args, { workspace: manifests(), env }).finally(() => proxy.close());
  expect([JSON.parse(run.stdout).result, tunnels]).toEqual(['succeeded', ['issuer.test:80']]);
  expect(run.log).not.toContain(t.bed.token);
});

test.concurrent.each([
  ['apply app.yaml', 'y\n', true, '[y/N]'],
  ['apply app.yaml', '\n', false, '[y/N]'],
  ['apply app.yaml --yes', '', true, 'settings'],
  ['apply - < app.yaml', 'y\n', false, 'add --yes'],
  ['apply - --yes < app.yaml', '', true, 'settings'],
])('on a terminal, `%s` with the answer %j deploys: %s', async (words, input, deploys, shown) => {
  const { admin, kubeconfig } = await t.freshNamespace();
  const { path } = manifests().write({ kubeconfig });
  const env = { PATH: process.env.PATH, KUBECONFIG: 'kubeconfig', NODE: process.execPath, CLI: join(DIST, 'cli.js') };
  // script(1) gives its command a terminal.
  const command = `"$NODE" "$CLI" --inventory shop ${words}`;
  const args = process.platform === 'linux' ? ['-qec', command, '/dev/null'] : ['-q', '/dev/null', 'sh', '-c', command];
  const { code, log } = await start('script', args, { cwd: path, env, input }).finished;
  expect(log).toContain(shown);
  expect([code === 0, (await admin.get(t.configMap('settings'))) !== undefined]).toEqual([deploys, deploys]);
});

test('the licences cover the packages that load at once, and the lazy ones', () => {
  const licences = readFileSync(join(DIST, 'licenses.txt'), 'utf8');
  for (const name of ['js-yaml', '@actions/core', '@actions/github', 'undici']) {
    expect(licences).toMatch(new RegExp(`^${name} [\\d.]+ \\(MIT\\)\n\n.`, 'm'));
  }
});
