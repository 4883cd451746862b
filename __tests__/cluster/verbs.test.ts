import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { isForbidden } from '../../src/kube/forbidden.js';
import { CONFIG_MAPS, CRDS, NAMESPACES, PODS, type Resource } from '../../src/kube/kinds.js';
import type { Json } from '../../testbed/client.js';
import * as support from '../support/index.js';
import { open, proxied } from './helpers.js';

const { bed, configMap, crd, customResource, inNamespace, installCrd, object, unique } = support;
const { name: namespace, admin, kubeconfig } = await support.freshNamespace('verbs');
const { cluster } = await open({ kubeconfig });
const definition = crd('Gadget');
await installCrd(definition);
const GADGETS: Resource = { ...CONFIG_MAPS, group: definition.spec.group, kind: 'Gadget', plural: 'gadgets' };

const here = (target: Json): Json => inNamespace(target, namespace);
const addressOf = ({ metadata }: Json): Json => ({ namespace, name: metadata.name, uid: metadata.uid });
const resourceOf = async ({ apiVersion, kind }: Json): Promise<Resource> =>
  kind === 'Gadget'
    ? GADGETS
    : (await cluster.discover()).find(apiVersion.includes('/') ? apiVersion.split('/')[0] : '', kind)!;

test('tells the version, the user and the default namespace', async () => {
  expect(await cluster.version()).toEqual(await admin.request('GET', '/version'));
  expect(await cluster.whoAmI()).toEqual({ username: 'admin', groups: expect.arrayContaining(['system:masters']) });
  expect(cluster).toMatchObject({ server: bed.server, defaultNamespace: namespace });
});

describe('writes', () => {
  test('apply says whether it created, and a dry run stores nothing', async () => {
    const desired = here(configMap('applied'));
    expect((await cluster.apply(CONFIG_MAPS, desired, { dryRun: true })).created).toBe(true);
    expect(await cluster.get(CONFIG_MAPS, addressOf(desired))).toBeUndefined();
    expect((await cluster.apply(CONFIG_MAPS, desired)).created).toBe(true);
    const again = await cluster.apply(CONFIG_MAPS, desired);
    expect(again).toMatchObject({ created: false, object: { metadata: { managedFields: [{ manager: 'kapply' }] } } });
  });

  test('a conflict lists its fields, and force wins it', async () => {
    await admin.apply(configMap('contested', { key: 'theirs' }));
    const desired = here(configMap('contested', { key: 'ours' }));
    const causes = [{ reason: 'FieldManagerConflict', field: '.data.key' }];
    await expect(cluster.apply(CONFIG_MAPS, desired)).rejects.toMatchObject({ code: 409, details: { causes } });
    expect((await cluster.apply(CONFIG_MAPS, desired, { force: true })).object.data).toEqual({ key: 'ours' });
  });

  test('create, and both kinds of patch', async () => {
    const created = await cluster.create(CONFIG_MAPS, here(configMap('plain', { a: '1' })));
    await expect(cluster.create(CONFIG_MAPS, here(configMap('plain')))).rejects.toMatchObject({
      reason: 'AlreadyExists',
    });
    await cluster.patch(CONFIG_MAPS, created.metadata, { ...created, data: { a: '2', b: '2' } });
    await expect(cluster.patch(CONFIG_MAPS, created.metadata, created)).rejects.toMatchObject({ code: 409 });
    await cluster.patch(CONFIG_MAPS, addressOf(created), { data: { b: null, c: '3' } });
    const patched = await cluster.patch(CONFIG_MAPS, addressOf(created), [{ op: 'remove', path: '/data/a' }]);
    expect(patched.data).toEqual({ c: '3' });
    await expect(cluster.patch(CONFIG_MAPS, addressOf(created), { dta: {} })).rejects.toThrow('unknown field "dta"');
  });

  test('a patch reaches a subresource', async () => {
    const live = await admin.apply(customResource(definition, 'with-status'));
    const patched = await cluster.patch(GADGETS, addressOf(live), { status: { ok: true } }, { subresource: 'status' });
    expect(patched.status).toEqual({ ok: true });
  });

  test('the guard is asked before a write, but not before a dry run, a read or an urgent write', async () => {
    const { cluster, proxy } = await proxied(bed);
    const desired = here(configMap('guarded'));
    cluster.guardWrites(() => Promise.reject(new Error('lock lost')));
    await expect(cluster.apply(CONFIG_MAPS, desired)).rejects.toThrow('lock lost');
    await expect(cluster.delete(CONFIG_MAPS, addressOf(desired))).rejects.toThrow('lock lost');
    await Promise.all([cluster.apply(CONFIG_MAPS, desired, { dryRun: true }), cluster.whoAmI()]);
    expect(proxy.requests.filter(({ write }) => write)).toEqual([]);
    expect((await cluster.apply(CONFIG_MAPS, desired, { urgent: true })).created).toBe(true);
  });

  test('a missing permission is told from other errors', async () => {
    const { cluster } = await open({ kubeconfig: (await support.userWith(namespace, [])).kubeconfig });
    expect(isForbidden(await cluster.list(CONFIG_MAPS, { namespace }).catch((error) => error))).toBe(true);
  });
});

describe('errors that other servers word differently', () => {
  const desired = here(configMap('refused'));
  const refusedWith = async (status: number, message: string) => {
    const { cluster, proxy } = await proxied(bed);
    proxy.intercept = ({ write }) => (write ? { status, message } : undefined);
    return cluster;
  };
  const errorOf = async (status: number, message: string) =>
    (await refusedWith(status, message)).apply(CONFIG_MAPS, desired).catch((error) => error);
  const FORBIDDEN = 'configmaps "refused" is forbidden: ';
  const DENIED = 'admission webhook "guard.example.com" denied the request: ';
  const CANNOT = 'User "ci" cannot patch resource "configmaps" in API group "" in the namespace "shop"';
  const AUTHORIZERS = [
    '',
    'RBAC: role.rbac.authorization.k8s.io "deployer" not found',
    'requires one of ["container.configMaps.create"] permission(s).',
    'User does not have access to the resource in Azure. Update role assignment to allow access.',
    'Azure does not have opinion for this user.',
  ];

  test.each(AUTHORIZERS)('before 1.32, a missing permission to create has only the reason %j', async (reason) => {
    const error = await errorOf(403, FORBIDDEN + reason);
    expect(isForbidden(error)).toBe(true);
    expect(error.message).toBe(
      `${FORBIDDEN}This user cannot create resource "configmaps" in API group "" in the namespace "${namespace}"` +
        (reason && `: ${reason}`),
    );
  });

  test.each([
    [`${FORBIDDEN}${CANNOT}: ${AUTHORIZERS[3]}`, true],
    [`${FORBIDDEN}exceeded quota: small, requested: configmaps=1`, false],
    [`${DENIED}${CANNOT}`, false],
    [`policy 'labels' with binding 'all' denied request: ${CANNOT}`, false],
  ])('%s: a missing permission is %s', async (message, expected) => {
    const error = await errorOf(403, message);
    expect([error.message, isForbidden(error)]).toEqual([message, expected]);
  });

  test.each([401, 404, 409])('a webhook that denies with %i has only denied', async (status) => {
    const cluster = await refusedWith(status, `${DENIED}no`);
    const denial = { code: 400, message: `${DENIED}no` };
    await expect(cluster.delete(CONFIG_MAPS, addressOf(desired))).rejects.toMatchObject(denial);
    await expect(cluster.create(CONFIG_MAPS, desired)).rejects.toMatchObject(denial);
  });
});

describe('bodies', () => {
  const echo = async (spec: Json): Promise<unknown> =>
    (await cluster.apply(GADGETS, here(customResource(definition, 'echo', spec)), { dryRun: true })).object.spec;
  const everyCharacter = Array.from({ length: 0x10000 }, (_, code) =>
    code >> 11 === 0x1b ? '' : String.fromCharCode(code),
  );

  test.each<[string, Json]>([
    ['every character of the basic plane', { text: everyCharacter.join(''), spaced: everyCharacter.join(' ') }],
    ['line breaks that only YAML knows, in keys', { 'a \u2028 b': 1, 'a \u2029 b': 2, 'a \x85 b': 3, '\ufeff': 4 }],
    ['characters past the basic plane', { '😀': '\u{10000}\u{1fffe}\u{10ffff}' }],
    [
      'keys too long for YAML to find their colon',
      { ['k'.repeat(5000)]: { ['\x7f'.repeat(200)]: ['":', { a: 'b":' }] } },
    ],
    ['64-bit integers', { top: 2n ** 63n - 1n, list: [-(2n ** 63n), 2n ** 53n + 1n], text: ':9007199254740993,' }],
    [
      'numbers and words that YAML could misread',
      { '<<': { a: 1 }, on: 'no', numbers: [1e21, 1e-7, 0.1, 2 ** 53 - 1] },
    ],
  ])('%s arrive as they were sent', async (_, spec) => {
    expect(await echo(spec)).toEqual(spec);
  });

  test('any keys and strings arrive as they were sent', async () => {
    const text = fc.oneof(
      fc.string({ unit: 'binary' }),
      fc.string({ unit: fc.constantFrom(...'"\\:? ,{}#\n\u2028é'), maxLength: 900, size: 'max' }),
    );
    const spec = fc.dictionary(text, fc.oneof(text, fc.array(text)), { noNullPrototype: true });
    await fc.assert(
      fc.asyncProperty(spec, async (sent) => expect(await echo(sent)).toEqual(sent)),
      { seed: 1, numRuns: 30 },
    );
  });

  test('half a surrogate pair is refused, not replaced', async () => {
    await expect(echo({ text: '\ud800' })).rejects.toMatchObject({ code: 400 });
  });
});

describe('names', () => {
  test('are escaped in a URL', async () => {
    const role = here(object('rbac.authorization.k8s.io/v1', 'Role', 'system:a b?dryRun=All#é&'));
    await cluster.apply(await resourceOf(role), role);
    expect((await admin.get(role)).metadata.name).toBe(role.metadata.name);
  });

  test.each(['', '.', '..', 'a/status', 'a%2Fb', '\ud800'])('%j never reaches the server', async (name) => {
    const { cluster, proxy } = await proxied(bed);
    await expect(cluster.delete(CONFIG_MAPS, { namespace, name, uid: 'x' })).rejects.toThrow('is not a valid name');
    await expect(cluster.delete(CONFIG_MAPS, { namespace: name, name: 'a', uid: 'x' })).rejects.toThrow(
      'valid namespace',
    );
    expect(await cluster.get(CONFIG_MAPS, { namespace, name })).toBeUndefined();
    expect(proxy.requests).toEqual([]);
  });
});

describe('delete', () => {
  const held = (target: Json): Json => ({
    ...target,
    metadata: { ...target.metadata, finalizers: ['example.com/hold'] },
  });
  const unscheduled = { podSpec: { schedulerName: 'none' } };

  test.concurrent.each<[string, Json]>([
    ['answers with a Status', configMap('gone')],
    ['answers with the object', support.service('gone')],
    ['answers with a deletion timestamp', support.pod('gone', unscheduled)],
    ['would orphan its pods by default', support.job('gone', { spec: { suspend: true } })],
    ['is custom', customResource(definition, 'gone')],
  ])('knows that an object is gone when its kind %s', async (_, desired) => {
    const live = await admin.create(desired);
    expect(await cluster.delete(await resourceOf(live), addressOf(live))).toBeUndefined();
    expect(await admin.get(live)).toBeUndefined();
    expect(await cluster.delete(await resourceOf(live), addressOf(live))).toBeUndefined();
  });

  test.concurrent.each<[string, Json]>([
    ['a finalizer', held(configMap('held'))],
    ['a finalizer, on a pod', held(support.pod('held', unscheduled))],
    ['a finalizer, on a custom resource', held(customResource(definition, 'held'))],
    ['a grace period', support.pod('graceful', { podSpec: { nodeName: 'node1' }, simulate: { 'stop-after': '30s' } })],
  ])('gives back an object that waits for %s, each time', async (_, desired) => {
    const live = await admin.create(desired);
    const terminating = { metadata: { uid: live.metadata.uid, deletionTimestamp: expect.any(String) } };
    expect(await cluster.delete(await resourceOf(live), addressOf(live))).toMatchObject(terminating);
    expect(await cluster.delete(await resourceOf(live), addressOf(live))).toMatchObject(terminating);
  });

  test.concurrent.each<[string, Resource, Json]>([
    ['ConfigMap', CONFIG_MAPS, configMap('successor')],
    ['Pod', PODS, support.pod('successor', unscheduled)],
    ['Namespace', NAMESPACES, support.namespace(unique('successor'))],
    ['CRD', CRDS, crd('Successor')],
  ])('spares another %s of the same name', async (_, resource, desired) => {
    const live = await admin.create(desired);
    expect(await cluster.delete(resource, { ...addressOf(live), uid: 'earlier' })).toBeUndefined();
    await cluster.delete(resource, addressOf(live), { dryRun: true });
    expect((await admin.get(live)).metadata.deletionTimestamp).toBeUndefined();
  });

  test.concurrent.each<[string, Resource, Json]>([
    ['Namespace', NAMESPACES, support.namespace(unique('doomed'))],
    ['CRD', CRDS, crd('Doomed')],
  ])('gives back a %s, which empties first', async (_, resource, desired) => {
    const live = await admin.create(desired);
    expect((await cluster.delete(resource, addressOf(live)))?.metadata.deletionTimestamp).toBeDefined();
  });

  test('a stale resourceVersion is a conflict', async () => {
    const live = await admin.create(configMap('stale'));
    await expect(cluster.delete(CONFIG_MAPS, { ...addressOf(live), resourceVersion: '1' })).rejects.toMatchObject({
      code: 409,
    });
  });
});

describe('list', () => {
  const labelled = async (label: string): Promise<Json> => {
    const metadata = { labels: { set: label } };
    await Promise.all(
      [1, 2, 3, 4, 5].map((n) =>
        admin.create(object('v1', 'ConfigMap', `${label}-${n}`, { metadata, data: { a: 'b' } })),
      ),
    );
    return { namespace, labelSelector: `set in (${label})` };
  };

  test('gives each item its kind, with or without its body', async () => {
    const query = { ...(await labelled('typed')), fieldSelector: 'metadata.name=typed-2' };
    const typed = { apiVersion: 'v1', kind: 'ConfigMap', metadata: expect.objectContaining({ name: 'typed-2' }) };
    expect((await cluster.list(CONFIG_MAPS, query)).items).toEqual([{ ...typed, data: { a: 'b' } }]);
    expect((await cluster.list(CONFIG_MAPS, { ...query, metadataOnly: true })).items).toEqual([typed]);
  });

  test.each([0, 1, 9])('reads every page once, when %i continuations have expired', async (expired) => {
    const query = await labelled(`paged${expired}`);
    const { cluster, proxy } = await proxied(bed, {
      intercept(request) {
        request.path = request.path.replace(/limit=\d+/, 'limit=2');
        return request.path.includes('continue=') && expired-- > 0 ? { status: 410 } : undefined;
      },
    });
    const { items, resourceVersion } = await cluster.list(CONFIG_MAPS, query);
    expect(items.map(({ metadata }) => metadata.name.at(-1))).toEqual(['1', '2', '3', '4', '5']);
    expect(resourceVersion).toMatch(/^\d+$/);
    expect(proxy.requests.length).toBeGreaterThanOrEqual(3);
  });
});

test('each warning of the server is passed on once', async () => {
  const { cluster, warnings } = await open({ kubeconfig });
  const old = crd('Antique');
  const deprecationWarning = 'use "v2", not \\v1, 299 - "é"';
  Object.assign(old.spec.versions[0], { deprecated: true, deprecationWarning });
  await installCrd(old);
  const resource = { ...GADGETS, group: old.spec.group, kind: 'Antique', plural: 'antiques' };
  const desired = here({ ...customResource(old, 'a'), metadata: { name: 'a', finalizers: ['bare'] } });
  await Promise.all([
    cluster.list(resource),
    cluster.list(resource),
    cluster.apply(resource, desired, { dryRun: true }),
  ]);
  expect(warnings.filter((warning) => !warning.includes('finalizer'))).toEqual([deprecationWarning]);
});

test('logs give the last lines of a container', async () => {
  const live = await admin.create(support.pod('talker', { simulate: { log: 'one\ntwo\nthree\n' } }));
  await support.eventually(async () => (await admin.get(live)).status.phase === 'Running');
  expect(await cluster.logs(addressOf(live), { container: 'app', tailLines: 2 })).toBe('two\nthree\n');
});
