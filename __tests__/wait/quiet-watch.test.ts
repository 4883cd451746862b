// A proxy that accepts each watch and passes nothing on.
import { afterAll, describe, expect, test } from '@jest/globals';
import { Label } from '../../src/model/object.js';
import * as t from '../support/index.js';
import { startProxy, type FaultProxy, type ProxiedRequest } from '../support/proxy.js';
import { setUp } from './bed.js';
import type { Options } from './harness.js';

const proxies: FaultProxy[] = [];
afterAll(() => Promise.all(proxies.map((proxy) => proxy.close())));

const SILENCES = {
  'no events': (request: ProxiedRequest) =>
    void (request.path = request.path.replace(
      /([?&])(label|field)Selector=[^&]*/,
      '$1labelSelector=nothing%3Dmatches',
    )),
  'no headers': () => 'hang' as const,
};

describe.each(Object.entries(SILENCES))('a watch that brings %s', (_, silence) => {
  async function behindProxy(options: Options = {}) {
    const proxy = await startProxy(t.bed, { intercept: (request) => (request.watch ? silence(request) : undefined) });
    proxies.push(proxy);
    return { proxy, ...(await setUp({ ...options, as: async (namespace) => proxy.kubeconfig(namespace) })) };
  }

  test.concurrent('does not keep a healthy Deployment from being ready', async () => {
    const { deploy } = await behindProxy();
    expect((await deploy(t.deployment('web', { simulate: { 'ready-after': '1s' } }), 0)).status).toBe('ready');
  });

  test.concurrent('does not hide a pod that starts to crash', async () => {
    const { deploy } = await behindProxy();
    const simulate = { 'failing-probe': 'readiness', 'exit-code': 3, 'exit-after': '2s' };
    const result = await deploy(t.deployment('web', { simulate }), 0);
    expect(result).toMatchObject({ status: 'failed', message: expect.stringContaining('code 3') });
  });

  test.concurrent('does not hide that many objects are gone, and one list reads those that remain', async () => {
    const { waiter, admin, resourceOf, proxy } = await behindProxy();
    const metadata = { finalizers: ['example.com/hold'], labels: { [Label.inventory]: 'test' } };
    const objects = await Promise.all(
      [...Array(30).keys()].map(async (n) => {
        await admin.delete(await admin.create(t.object('v1', 'ConfigMap', `held-${n}`, { metadata })));
        return admin.get(t.configMap(`held-${n}`));
      }),
    );
    const resource = await resourceOf(objects[0]);
    const results = Promise.all(objects.map((object) => waiter.gone(resource, object, { timeout: 0 })));
    const count = (pattern: RegExp) => proxy.requests.filter(({ watch, path }) => !watch && pattern.test(path)).length;
    await t.eventually(() => count(/configmaps\?labelSelector/) > 1);
    expect(count(/configmaps\/held-/)).toBe(30);
    await Promise.all(objects.map((object) => admin.patch(object, { metadata: { finalizers: null } })));
    expect((await results).map(({ status }) => status)).toEqual(Array(30).fill('done'));
  });

  test.concurrent('does not time out what became ready before the first read was due', async () => {
    const { write, admin } = await behindProxy();
    const service = t.service('lb', { type: 'LoadBalancer', allocateLoadBalancerNodePorts: false });
    const wait = await write(service);
    await admin.setStatus(service, { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } });
    expect((await wait(1)).status).toBe('ready');
  });
});
