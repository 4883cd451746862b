import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { NAMESPACES } from '../../src/kube/kinds.js';
import type { Json } from '../../testbed/client.js';
import { bed, eventually, workspace } from '../support/index.js';
import { config, configText, failureWith, open } from './helpers.js';

const apiVersion = 'client.authentication.k8s.io/v1';
const address = { namespace: '', name: 'default' };
const print = (status: Json): string => `echo '${JSON.stringify({ apiVersion, kind: 'ExecCredential', status })}'`;

/** A kubeconfig beside a plugin that notes each run and then runs `script`, where $run counts from 1. */
function plugin(script: string, exec: Json = {}, cluster: Json = {}) {
  const { path } = workspace({
    'kube/config': config(bed, { cluster, user: { exec: { apiVersion, command: './plugin', ...exec } } }),
    'kube/plugin': `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >>runs\nrun=$(wc -l <runs)\n${script}\n`,
    runs: '',
  });
  chmodSync(join(path, 'kube/plugin'), 0o755);
  const runs = (): Json[] =>
    readFileSync(join(path, 'runs'), 'utf8')
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  return {
    runs,
    options: { kubeconfig: 'kube/config', workspace: path, env: { PATH: process.env.PATH, OUTER: 'outer' } },
  };
}

test.concurrent('runs once for parallel requests, with its arguments, its variables and the cluster', async () => {
  const exec = {
    args: ['a $(b)', '--client-secret=hush-1'],
    env: [{ name: 'AWS_SECRET_ACCESS_KEY', value: 'hush-2' }],
    provideClusterInfo: true,
  };
  const extension = { audience: 'a', port: 1, verbose: true };
  const cluster = { extensions: [{ name: 'client.authentication.k8s.io/exec', extension }] };
  const script = `[ "$1 $OUTER $AWS_SECRET_ACCESS_KEY" = 'a $(b) outer hush-2' ] && ${print({ token: bed.token })}`;
  const { runs, options } = plugin(script, exec, cluster);
  const connection = await open(options);
  await Promise.all(Array.from({ length: 20 }, () => connection.cluster.get(NAMESPACES, address)));
  expect(runs()).toMatchObject([
    {
      apiVersion,
      kind: 'ExecCredential',
      spec: { interactive: false, cluster: { server: bed.server, config: extension } },
    },
  ]);
  expect(connection.masked).toEqual(['hush-2', 'hush-1', bed.token]);
});

test.concurrent('runs again before its credential expires', async () => {
  const expiry = Date.now() + 6000;
  const first = print({ token: bed.token, expirationTimestamp: new Date(expiry).toISOString() });
  const { runs, options } = plugin(`if [ $run = 1 ]; then ${first}; else ${print({ token: bed.token })}; fi`);
  const { cluster } = await open(options);
  await cluster.version();
  await sleep(expiry - 500 - Date.now());
  await cluster.get(NAMESPACES, address);
  await cluster.get(NAMESPACES, address);
  expect(runs()).toHaveLength(2);
});

test.concurrent('runs again, once, when the server refuses its credential', async () => {
  const { runs, options } = plugin(
    `if [ $run = 1 ]; then ${print({ token: 'revoked' })}; else ${print({ token: bed.token })}; fi`,
  );
  const { cluster } = await open(options);
  await Promise.all(Array.from({ length: 20 }, () => cluster.get(NAMESPACES, address)));
  expect(runs()).toHaveLength(2);
});

test.concurrent.each<[string, string, Json]>([
  ['(401 Unauthorized): the one from the login plugin "./plugin" of the user "test"', print({ token: 'wrong' }), {}],
  ['failed with status 3: session over', 'echo private; echo session over >&2; exit 3', { args: ['private'] }],
  ['printed no ExecCredential', 'echo private', {}],
  ['is not installed. See the wiki.', '', { command: 'absent-plugin', installHint: 'See the wiki.\n' }],
  ['could not be run (EACCES)', '', { command: './config' }],
  ['needs the apiVersion', '', { apiVersion: 'client.authentication.k8s.io/v1alpha1' }],
  ['has interactiveMode Always', '', { interactiveMode: 'Always' }],
])('fails with: %s', async (expected, script, exec) => {
  const message = await failureWith(plugin(script, exec).options);
  expect(message).toContain(expected);
  expect(message.replaceAll('/private/', '')).not.toContain('private');
});

test.concurrent('a plugin that fails runs once for the whole queue', async () => {
  const { runs, options } = plugin('exit 1');
  const { cluster } = await open({ ...options, maxRequests: 2 });
  const outcomes = await Promise.allSettled(Array.from({ length: 20 }, () => cluster.get(NAMESPACES, address)));
  expect(outcomes.filter(({ status }) => status === 'rejected')).toHaveLength(20);
  expect(runs()).toHaveLength(1);
});

test.concurrent(
  'what a waiting plugin asks for is shown, an abort does not wait for it, and close ends it',
  async () => {
    const { cluster, run, warnings } = await open(plugin('echo "enter code $$" >&2; exec sleep 100').options);
    const version = cluster.version().catch((error: unknown) => error);
    const pid = await eventually(() => Number(/says: enter code (\d+)$/.exec(warnings[0])![1]));
    run.abort('stop');
    expect(await version).toBe('stop');
    cluster.close();
    await eventually(() => expect(() => process.kill(pid, 0)).toThrow('ESRCH'));
  },
);

test.concurrent('a fixed token goes before a plugin', async () => {
  const { cluster } = await open({
    kubeconfig: configText(bed, { user: { token: bed.token, exec: { apiVersion, command: 'absent-plugin' } } }),
  });
  expect((await cluster.whoAmI())?.username).toBe('admin');
});
