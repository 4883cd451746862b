import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect, type AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import { expect, test } from '@jest/globals';
import { GitHub } from '../support/github.js';
import { inAction } from './harness.js';
import { api, planOf } from './runs.js';

// In a file of its own, because GitHub's client reads the proxy variables once, as it loads.
test('the comment goes through the proxy that the variables name', async () => {
  const github = await GitHub.start();
  const { port } = new URL(github.env.GITHUB_API_URL);
  const tunnels: string[] = [];
  const proxy = createServer().on('connect', (request, socket) => {
    tunnels.push(request.url!);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(Number(port), '127.0.0.1'), socket, () => {});
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  // A loopback address would bypass the proxy.
  const env = { GITHUB_API_URL: `http://github.localhost:${port}` };
  const http_proxy = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  Object.assign(process.env, env, { http_proxy, no_proxy: '', NO_PROXY: '' });

  await inAction('plan', planOf([api]), { token: github.token, payload: { pull_request: { number: 7 } }, env });
  await github.stop();
  proxy.close();

  expect(github.bodiesOn(7)).toHaveLength(1);
  expect(tunnels).toContain(`github.localhost:${port}`);
});
