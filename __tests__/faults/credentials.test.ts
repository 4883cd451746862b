import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { configText } from '../cluster/helpers.js';
import { app, outcomes, succeeded } from '../e2e/app.js';
import * as t from '../support/index.js';
import type { FaultProxy, ProxiedRequest } from '../support/proxy.js';
import { HELD, isLock, letFinish, watchedApp, writesTo } from './watched.js';

const EVERYTHING = [{ resources: ['*'], verbs: ['*'] }];
const HOOK = t.annotated(t.job('migrate', { simulate: { manual: 'true' } }), { 'kapply.dev/hook': 'pre-apply' });
/** Nothing but the credential can end these runs. */
const PATIENT = { 'reconcile-timeout': '0', 'prune-timeout': '0', rollback: true };
const REFUSED = /refused the credential \(401 Unauthorized\): the token of the user/;

/** The real server then answers 401, with all that goes with it. */
function spoilToken({ headers }: ProxiedRequest): void {
  headers.authorization = 'Bearer revoked';
}

const probesOf = ({ requests }: FaultProxy) => requests.filter(({ path }) => path === '/readyz');

test.concurrent(
  'a ServiceAccount that is deleted during a hook fails the run, which names the credential',
  async () => {
    const shop = await app(PATIENT);
    const { username, kubeconfig } = await t.userWith(shop.namespace, EVERYTHING);
    const running = shop.start([HOOK, t.configMap('later')], { kubeconfig });
    await running.logged(/… Job.*migrate/);
    await shop.admin.delete(t.object('v1', 'ServiceAccount', username.split(':')[3]));
    const { result } = await running.finished;
    expect(result).toMatchObject({ result: 'failed', error: { message: expect.stringMatching(REFUSED) } });
    expect(await shop.listed()).toEqual(['ConfigMap/later', 'Job/migrate']);
  },
);

test.concurrent('a binding that is removed during a hook fails the run, which names the permission', async () => {
  const shop = await app(PATIENT);
  const { username, kubeconfig } = await t.userWith(shop.namespace, EVERYTHING);
  const running = shop.start([HOOK], { kubeconfig });
  await running.logged(/… Job.*migrate/);
  await shop.admin.delete(t.object('rbac.authorization.k8s.io/v1', 'RoleBinding', username.split(':')[3]));
  const { result } = await running.finished;
  expect(result.result).toBe('failed');
  // A read of the Job may meet the missing permission before the lock does.
  expect(result.error?.message).toMatch(new RegExp(`${username}" cannot \\w+ resource "configmaps"`));
});

test.concurrent.each<[string, t.Inputs]>([
  ['plan', {}],
  ['status', {}],
  ['apply', {}],
  ['destroy', {}],
  ['reconcile', { period: '100ms' }],
])('%s fails on a credential that is revoked halfway, and does not take that for an outage', async (command, more) => {
  const { shop, proxy, through } = await watchedApp();
  await shop.deploy([t.configMap('a'), t.deployment('web')]);
  // A reconcile is left to finish its first pass, after which it outlives other errors.
  let reads = command === 'reconcile' ? -2 : 0;
  proxy.intercept = (request) => {
    if (request.path.includes('/deployments/web')) reads++;
    if (reads > 0) spoilToken(request);
  };
  const { result } = await shop.apply(undefined, { command, ...through, ...more });
  expect(result).toMatchObject({ result: 'failed', error: { message: expect.stringMatching(REFUSED) } });
  expect(probesOf(proxy)).toEqual([]);
});

test.concurrent.each(['a token file', 'a plugin'])(
  '%s is asked again in mid-wait, and the run goes on',
  async (kind) => {
    const { shop, proxy } = await watchedApp();
    const [first, second] = await Promise.all([1, 2].map(() => t.userWith(shop.namespace, EVERYTHING)));
    const files = t.workspace({
      token: first.token,
      plugin: `#!/bin/sh\necho "{\\"status\\":{\\"token\\":\\"$(cat "$(dirname "$0")/token")\\"}}"\n`,
    });
    chmodSync(join(files.path, 'plugin'), 0o755);
    const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: join(files.path, 'plugin') };
    const user = kind === 'a plugin' ? { exec } : { tokenFile: join(files.path, 'token') };
    const running = shop.start([HELD], { kubeconfig: configText({ ...t.bed, server: proxy.server }, { user }) });
    await running.logged(/… Deployment.*held/);
    files.write({ token: second.token });
    proxy.intercept = (request) => void (request.headers.authorization?.endsWith(first.token) && spoilToken(request));
    await t.eventually(() =>
      proxy.requests.some((one) => isLock(one) && one.headers.authorization?.endsWith(second.token)),
    );
    await letFinish(shop);
    expect(outcomes(succeeded(await running.finished))).toEqual({ 'Deployment/held': 'create ready' });
  },
);

test.concurrent('an authenticator that fails for a moment does not fail the run', async () => {
  const { shop, proxy, through } = await watchedApp();
  let refusals = 0;
  proxy.intercept = (request) => {
    if (refusals === 2 || (refusals === 0 && !writesTo('a')(request))) return;
    refusals++;
    spoilToken(request);
  };
  expect(outcomes(await shop.deploy([t.configMap('a')], through))).toEqual({ 'ConfigMap/a': 'create ready' });
  expect(refusals).toBe(2);
});

test.concurrent('a wait outlasts 401s that go on for 4 s', async () => {
  const { shop, proxy, through } = await watchedApp();
  const running = shop.start([HELD], through);
  await running.logged(/… Deployment.*held/);
  let since = 0;
  proxy.intercept = (request) => void (Date.now() - (since ||= Date.now()) < 4000 && spoilToken(request));
  await t.eventually(() => since > 0 && Date.now() - since > 4000);
  await letFinish(shop);
  expect(outcomes(succeeded(await running.finished))).toEqual({ 'Deployment/held': 'create ready' });
});

test.concurrent("a kubelet's 401 for a log is not blamed on the credential", async () => {
  const { shop, proxy, through } = await watchedApp({ 'failure-grace': '1s' });
  proxy.intercept = ({ path }) => (path.includes('/log?') ? { status: 401 } : undefined);
  const run = await shop.apply([t.deployment('web', { image: 'app:crash' })], through);
  expect(proxy.requests.some(({ path }) => path.includes('/log?'))).toBe(true);
  expect([outcomes(run), run.result.error]).toEqual([{ 'Deployment/web': 'create failed' }, undefined]);
});

test.concurrent("a credential that is revoked before a chart's lookup ends the render, and is named", async () => {
  const { shop, proxy, through } = await watchedApp({ manifests: 'chart' });
  shop.workspace.write({
    'chart/Chart.yaml': { apiVersion: 'v2', name: 'shop', version: '1.0.0' },
    'chart/templates/a.yaml': '# {{ lookup "v1" "Secret" .Release.Namespace "looked-up" }}',
  });
  let isRevoked = false;
  proxy.intercept = (request) => {
    isRevoked ||= request.path.endsWith('/looked-up');
    return void (isRevoked && spoilToken(request));
  };
  expect((await shop.plan(undefined, through)).result.error?.message).toMatch(REFUSED);
});
