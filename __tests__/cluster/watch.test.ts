import { expect, test } from '@jest/globals';
import type { Cluster, Query } from '../../src/cluster/api.js';
import { CONFIG_MAPS } from '../../src/kube/kinds.js';
import { bed, configMap, eventually, freshNamespace, unique, userWith } from '../support/index.js';
import type { Fault } from '../support/proxy.js';
import { open, proxied } from './helpers.js';

const { name: namespace, admin, kubeconfig } = await freshNamespace('watch');

/** Follows one ConfigMap that does not exist yet. */
async function following(cluster: Cluster, extra: Query & { resourceVersion?: string } = {}) {
  const name = unique('watched');
  const stop = new AbortController();
  const query = { namespace, fieldSelector: `metadata.name=${name}`, signal: stop.signal };
  const { resourceVersion } = await cluster.list(CONFIG_MAPS, query);
  const events: string[] = [];
  const ended = cluster.watch(CONFIG_MAPS, { ...query, resourceVersion, ...extra }, ({ type, object }) => {
    events.push(`${type} ${object.kind} ${(object.data as Record<string, string> | undefined)?.key}`);
  });
  const set = (key: string): Promise<unknown> => admin.apply(configMap(name, { key }));
  const seen = (count: number): Promise<unknown> => eventually(() => events.length >= count);
  return { name, stop, events, ended, set, seen };
}

const errorEvent = (code: number, details?: object): Fault => ({
  status: 200,
  body: `${JSON.stringify({ type: 'ERROR', object: { kind: 'Status', code, message: `event ${code}`, details } })}\n`,
});

test.concurrent.each(['h2', 'http/1.1'] as const)(
  'over %s a watch resumes after any break, missing and repeating nothing',
  async (protocol) => {
    const { cluster, proxy } = await proxied(bed, { protocol });
    const { name, stop, events, ended, set, seen } = await following(cluster);
    const long = 'é'.repeat(100_000);
    await set('1');
    await seen(1);
    proxy.spoil(({ watch }) => watch, { status: 429 }, 'cut-reply', { status: 503 }, errorEvent(429), 'reset');
    proxy.cutAll();
    await set(long);
    await admin.delete(configMap(name));
    await seen(3);
    stop.abort();
    await ended;
    expect(events).toEqual(['ADDED ConfigMap 1', `MODIFIED ConfigMap ${long}`, `DELETED ConfigMap ${long}`]);
  },
);

test.concurrent('resumes from a bookmark, which it does not report', async () => {
  const { cluster, proxy } = await proxied(bed, {
    intercept: (request) => void (request.path = request.path.replace(/timeoutSeconds=\d+/, 'timeoutSeconds=4')),
  });
  const { events } = await following(cluster);
  const unrelated = await admin.apply(configMap(unique('unrelated')));
  const resumedFrom = (): number => Number(/resourceVersion=(\d+)/.exec(proxy.requests.at(-1)!.path)?.[1]);
  await eventually(() => resumedFrom() >= Number(unrelated.metadata.resourceVersion));
  expect(events).toEqual([]);
});

test.concurrent.each<[string, Fault]>([
  ['an expiry within the stream', errorEvent(410)],
  ['an expiry in its place', { status: 410 }],
  ['an expiry as Teleport passes it on', { status: 200, body: '{"kind":"Status","apiVersion":"v1","code":410}\n' }],
  ['a version that the server has yet to reach', errorEvent(504, { causes: [{ reason: 'ResourceVersionTooLarge' }] })],
])('rejects with 410 on %s', async (_, fault) => {
  const { cluster, proxy } = await proxied(bed);
  proxy.spoil(({ watch }) => watch, fault);
  await expect((await following(cluster)).ended).rejects.toMatchObject({ code: 410 });
});

test.concurrent('gives up on a stream that only ever fails', async () => {
  const { cluster } = await proxied(bed, {
    timing: { retryLimit: 300 },
    intercept: ({ watch }) => (watch ? errorEvent(500) : undefined),
  });
  await expect((await following(cluster)).ended).rejects.toThrow('event 500');
});

test.concurrent('rejects without the permission', async () => {
  const user = await userWith(namespace, [{ resources: ['configmaps'], verbs: ['list'] }]);
  const { cluster } = await open({ kubeconfig: user.kubeconfig });
  await expect((await following(cluster)).ended).rejects.toMatchObject({ code: 403 });
});

test.concurrent('rejects with what its listener throws', async () => {
  const { cluster } = await open({ kubeconfig });
  const { resourceVersion } = await cluster.list(CONFIG_MAPS, { namespace, metadataOnly: true });
  await admin.apply(configMap(unique('trigger')));
  const listener = (): never => {
    throw new Error('bug');
  };
  await expect(cluster.watch(CONFIG_MAPS, { namespace, resourceVersion }, listener)).rejects.toThrow('bug');
});

test.concurrent('gives whole objects whatever the query says, and ends when the cluster is closed', async () => {
  const { cluster } = await open({ kubeconfig });
  const { events, ended, set, seen } = await following(cluster, { metadataOnly: true });
  await set('whole');
  await seen(1);
  cluster.close();
  await ended;
  expect(events).toEqual(['ADDED ConfigMap whole']);
});

test.concurrent('300 watches all hear, and starve no request', async () => {
  const { cluster, run } = await open({ kubeconfig, maxRequests: 1 });
  const name = unique('popular');
  const query = { namespace, fieldSelector: `metadata.name=${name}` };
  const { resourceVersion } = await cluster.list(CONFIG_MAPS, query);
  let heard = 0;
  const watches = Array.from({ length: 300 }, () =>
    cluster.watch(CONFIG_MAPS, { ...query, resourceVersion }, () => heard++),
  );
  await cluster.apply(CONFIG_MAPS, { ...configMap(name), metadata: { name, namespace } });
  await eventually(() => expect(heard).toBe(300));
  run.abort();
  await Promise.all(watches);
});
