import { describe, expect, test } from '@jest/globals';
import type { ProxiedRequest } from '../support/proxy.js';
import { admin, bed, crd, eventually, installCrd, object, unique } from '../support/index.js';
import { atEnd, proxied } from './helpers.js';

const [versioned, alphaOnly] = [
  crd('Widget', { versions: ['v1beta1', 'v2', 'v1'] }),
  crd('Sketch', { versions: ['v1alpha1'] }),
];
const { group } = versioned.spec;
Object.assign(alphaOnly, crd('Sketch', { group, versions: ['v1alpha1'], scope: 'Cluster' }));
const broken = `${unique('stats')}.example.test`;
const service = { namespace: 'default', name: 'absent' };
const spec = {
  group: broken,
  version: 'v1',
  service,
  insecureSkipTLSVerify: true,
  groupPriorityMinimum: 1,
  versionPriority: 1,
};
const apiService = object('apiregistration.k8s.io/v1', 'APIService', `v1.${broken}`, { spec });
await Promise.all([installCrd(versioned), installCrd(alphaOnly)]);

/** A server from before aggregated discovery ignores the wish for it. */
const asOldServer = (request: ProxiedRequest): void => void (request.headers.accept = 'application/json');

describe.each([
  ['aggregated', undefined],
  ['legacy', asOldServer],
])('%s discovery', (_, intercept) => {
  test('finds each kind in the version that the server prefers for it', async () => {
    const { cluster } = await proxied(bed, { intercept });
    const discovery = await eventually(async () => {
      const found = await cluster.discover({ refresh: true });
      expect(found.find(group, 'Sketch')).toMatchObject({ version: 'v1alpha1', plural: 'sketchs', namespaced: false });
      expect(found.find(group, 'Widget')?.version).toBe('v2');
      return found;
    });
    expect(discovery.find(group, 'Widget', 'v1beta1')?.version).toBe('v1beta1');
    expect(discovery.find(group, 'Widget', 'v3')).toBeUndefined();
    expect(discovery.find('', 'Pod')).toMatchObject({ version: 'v1', plural: 'pods', namespaced: true });
    expect(discovery.find('apps', 'Deployment')?.subresources.toSorted()).toEqual(['scale', 'status']);
    expect(discovery.resources.filter(({ kind }) => kind === 'Scale')).toEqual([]);
  });
});

test('a group with no backend is unavailable, and one that does not exist is not', async () => {
  await admin.create(apiService);
  atEnd(() => admin.delete(apiService));
  for (const intercept of [undefined, asOldServer]) {
    const { cluster } = await proxied(bed, { intercept });
    await eventually(async () => !(await cluster.discover({ refresh: true })).isAvailable(broken));
    const discovery = await cluster.discover();
    expect([discovery.isAvailable('apps'), discovery.isAvailable('absent.example.test')]).toEqual([true, true]);
  }
  // It holds up the deletion of every Namespace on the bed.
  await admin.delete(apiService);
});

test('takes two requests, and is remembered until refreshed', async () => {
  const { cluster, proxy } = await proxied(bed);
  const [first, second] = await Promise.all([cluster.discover(), cluster.discover()]);
  expect(first).toBe(second);
  expect(proxy.requests.map(({ path }) => path).sort()).toEqual(['/api', '/apis']);
  expect(await cluster.discover({ refresh: true })).not.toBe(first);
});

test('a failure is not remembered', async () => {
  const { cluster, proxy } = await proxied(bed);
  proxy.spoil(({ path }) => path === '/apis', { status: 403 });
  await expect(cluster.discover()).rejects.toMatchObject({ code: 403 });
  expect((await cluster.discover()).find('apps', 'Deployment')).toBeDefined();
});
