import { afterAll, expect, test } from '@jest/globals';
import { awaitServed, installCrds } from '../../src/ephemeral/crds.js';
import * as t from '../support/index.js';
import { clusterOf, signal } from './connect.js';

const cluster = await clusterOf(t.bed.kubeconfig);
afterAll(() => cluster.close());

function fixtures() {
  const crew = `${t.unique('crew')}.example.com`;
  return [
    t.crd('Foo'),
    t.crd('Baz', { versions: ['v1beta1'] }),
    t.crd('Captain', { group: crew, versions: ['v1beta1'] }),
    t.crd('FirstMate', { group: crew, versions: ['v1beta1'] }),
    t.crd('Driver', { group: crew, versions: ['v1', 'v2'] }),
  ];
}

/** Without retries: the install must have done the waiting. */
async function expectServed(crds: any[]) {
  for (const { spec } of crds) {
    for (const { name } of spec.versions) {
      const { resources } = await t.admin.request('GET', `/apis/${spec.group}/${name}`);
      expect(resources).toContainEqual(expect.objectContaining({ name: spec.names.plural, kind: spec.names.kind }));
    }
  }
}

test.concurrent('a CRD with no served version is installed, and nothing is awaited', async () => {
  const frigate = t.crd('Frigate', { versions: ['v1', 'v1beta1'] });
  for (const version of frigate.spec.versions) version.served = false;
  await installCrds(cluster, [frigate], signal);
  expect((await t.admin.get(frigate)).spec.names.kind).toBe('Frigate');
});

test.concurrent.each([
  ['five CRDs', 5],
  ['one CRD', 1],
  ['two CRDs', 2],
])('%s can be used as soon as the install ends', async (_, count) => {
  const crds = fixtures().slice(0, count);
  expect(await installCrds(cluster, crds, signal)).toHaveLength(count);
  await expectServed(crds);
});

test.concurrent('a CRD that is given twice is installed once', async () => {
  const foo = t.crd('Foo');
  expect(await installCrds(cluster, [foo, foo], signal)).toHaveLength(1);
  await expectServed([foo]);
});

test.concurrent('waiting for a CRD that does not exist fails, and names it', async () => {
  await expect(awaitServed(cluster, [t.crd('Lost', { group: 'none.example.com' })], signal, 50)).rejects.toThrow(
    'The CRD losts.none.example.com is still not served after 0.05 seconds.',
  );
});

test.concurrent('no CRDs is no error, and a served group does not stand for a kind that it lacks', async () => {
  expect(await installCrds(cluster, [], signal)).toEqual([]);
  const baz = t.crd('Baz');
  await installCrds(cluster, [baz], signal);
  const fake = t.crd('Fake', { group: baz.spec.group });
  await expect(awaitServed(cluster, [baz, fake], signal, 50)).rejects.toThrow(fake.metadata.name);
});

test.concurrent('installing twice changes nothing', async () => {
  const crds = fixtures();
  await installCrds(cluster, crds, signal);
  const again = await installCrds(cluster, crds, signal);
  expect(again.map(({ metadata }) => metadata.generation)).toEqual([1, 1, 1, 1, 1]);
  await expectServed(crds);
});

test.concurrent('an update that adds a version waits for it', async () => {
  const before = t.crd('Driver', { versions: ['v1', 'v2'] });
  const after = t.crd('Driver', { group: before.spec.group, versions: ['v1', 'v2', 'v3'] });
  const [first] = await installCrds(cluster, [before], signal);
  const [second] = await installCrds(cluster, [after], signal);
  expect(second?.metadata.resourceVersion).not.toBe(first?.metadata.resourceVersion);
  await expectServed([after]);
});

test.concurrent('other kinds are passed over, and a CRD that was dumped from another cluster is taken', async () => {
  const dumped = t.crd('Dumped');
  Object.assign(dumped.metadata, { uid: 'other', resourceVersion: '7', managedFields: [{ manager: 'other' }] });
  const stray = t.inNamespace(t.configMap(t.unique('stray')), 'default');
  await installCrds(cluster, [stray, dumped], signal);
  await expectServed([dumped]);
  expect(await t.admin.get(stray)).toBeUndefined();
});

test.concurrent('a CRD that the server refuses is named, with the cause', async () => {
  const broken = t.crd('Broken');
  broken.spec.scope = 'Galaxy';
  await expect(installCrds(cluster, [broken], signal)).rejects.toThrow(/The CRD brokens\..* was refused: .*Galaxy/);
});

test.concurrent('a CRD whose names are taken fails without waiting out the limit', async () => {
  const first = t.crd('Twin');
  const second = t.crd('Other', { group: first.spec.group });
  second.spec.names.kind = 'Twin';
  await installCrds(cluster, [first], signal);
  await expect(installCrds(cluster, [second], signal)).rejects.toThrow(/cannot be served: .* is already in use/);
});
