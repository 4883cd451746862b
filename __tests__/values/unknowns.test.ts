import { expect, test } from '@jest/globals';
import { base64, loadText, yaml } from '../manifests/support.js';
import { clusterOf, thing, WEB } from './support.js';

const IP = "object('Service/web').spec.clusterIP";
const counted = (count, spec: unknown = '${count.index}') =>
  thing(spec, { name: 'a-${count.index}', annotations: { 'kapply.dev/count': count } });

test('what reads an object is pending, and the rest of the manifest is known', async () => {
  const spec = {
    url: 'http://${local.ip}/${var.path}',
    port: "${object('Service/prod/' + var.name).spec.ports[0].port + 1}",
    path: '${var.path}',
  };
  const { manifests } = await loadText(thing(spec), { vars: { path: 'x', name: 'web' }, locals: { ip: `\${${IP}}` } });
  const { pending, object } = manifests[0];
  expect(pending).toMatchObject({
    sources: [
      { kind: 'Service', name: 'web' },
      { kind: 'Service', namespace: 'prod', name: 'web' },
    ],
    paths: [
      ['spec', 'url'],
      ['spec', 'port'],
    ],
    countUnknown: false,
  });
  expect(object.spec).toMatchObject({ url: expect.stringMatching(/^http:\/\/\$\{local\.ip\}.*\/x$/), path: 'x' });
  const [resolved] = pending!.resolve(clusterOf(WEB));
  expect(resolved?.object.spec).toEqual({ url: 'http://10.0.0.7/x', port: 81, path: 'x' });
  expect(resolved?.pending).toBeUndefined();
});

test('the text of an unknown changes with the vars and locals behind it, so that the gate covers them', async () => {
  const textWith = async (port, field) =>
    (
      await loadText(thing('${local.host + var.port}'), {
        vars: { port },
        locals: { host: `\${object('Service/web').spec.${field}}` },
      })
    ).objects[0].spec;
  const texts = await Promise.all([textWith('1', 'a'), textWith('1', 'a'), textWith('2', 'a'), textWith('1', 'b')]);
  expect(texts.map((text) => texts.indexOf(text))).toEqual([0, 0, 2, 3]);
});

test('a resolved manifest is checked, folded and given its images', async () => {
  const text = [
    yaml('Secret', 'a', `stringData: {ip: "\${${IP}}"}\n`),
    yaml('Pod', 'b', `spec: {containers: [{image: web, args: ["\${${IP}}"]}]}\n`),
    yaml('Pod', 'c', `  labels: {port: "\${object('Service/web').spec.ports[0].port}"}\n`),
    yaml('Pod', 'd', `spec: "\${object('Service/web').status.ip}"\n`),
  ].join('---\n');
  const { manifests } = await loadText(text, { vars: {}, images: ['web:2'] });
  const [secret, pod, label, missing] = manifests.map(({ pending }) => pending!);
  expect(secret?.paths).toEqual([['data', 'ip']]);
  expect(secret?.resolve(clusterOf(WEB))[0]?.object.data).toEqual({ ip: base64('10.0.0.7') });
  expect(pod?.resolve(clusterOf(WEB))[0]?.object.spec).toEqual({
    containers: [{ image: 'web:2', args: ['10.0.0.7'] }],
  });
  expect(() => label?.resolve(clusterOf(WEB))).toThrow('metadata.labels.port must be a string');
  expect(() => missing?.resolve(clusterOf(WEB))).toThrow('No such key: status');
  expect(() => pod?.resolve(clusterOf())).toThrow('Service/web, which does not exist');
});

test.each([
  [thing(1, { name: `a-\${${IP}}` }), 'metadata.name cannot depend on a value that is known only after apply'],
  [thing(1, { namespace: `\${${IP}}` }), 'metadata.namespace cannot depend'],
  [thing(1, { labels: "${object('Service/web').metadata.labels}" }), 'metadata.labels cannot depend'],
  [thing(`\${object('Service/' + ${IP})}`), 'The name in object('],
  [thing({ [`\${${IP}}`]: 1 }), 'A key of spec cannot'],
  [counted('-1'), 'whole number from 0 to 5000'],
  [counted('5001'), 'whole number from 0 to 5000'],
])('%j is a finding', async (object, message) => {
  expect((await loadText(object, { vars: {} })).problems).toEqual([expect.stringContaining(message)]);
});

test.each([
  ['2', undefined, 2],
  [2, undefined, 2],
  ['${var.n}', { n: '3' }, 3],
  ['0', undefined, 0],
])('a count of %j with the vars %j makes %d objects, without the annotation', async (count, vars, length) => {
  const { objects, problems } = await loadText(counted(count), { vars });
  expect(problems).toEqual([]);
  expect(objects).toEqual(Array.from({ length }, (_, index) => thing(index, { name: `a-${index}` })));
});

test('each instance depends on its own sources, and resolves to itself alone', async () => {
  const { manifests } = await loadText(
    counted('2', "${object('Service/' + ['db', 'web'][count.index]).spec.clusterIP}"),
  );
  expect(manifests.map(({ pending }) => pending?.sources.map(({ name }) => name))).toEqual([['db'], ['web']]);
  expect(manifests[1]?.pending?.resolve(clusterOf(WEB)).map(({ object }) => object)).toEqual([
    thing('10.0.0.7', { name: 'a-1' }),
  ]);
});

test('a var flows into one object, and an output reads it back', async () => {
  const outputs = { c: "${object('Thing/a').spec.name}" };
  const set = await loadText(thing({ name: '${var.a}' }), { vars: { a: 'foo bar name' }, outputs });
  expect(set.objects).toEqual([thing({ name: 'foo bar name' })]);
  expect(set.outputSources).toEqual([{ kind: 'Thing', name: 'a' }]);
  expect(set.outputs(clusterOf(...set.objects))).toEqual({ c: 'foo bar name' });
});

test('an unknown count plans one instance with * for its index, and an output over the instances is unknown', async () => {
  const { manifests, outputs } = await loadText(
    counted('${local.num}', { name: '${var.a}', index: '${count.index}' }),
    {
      vars: { a: 'foo bar name' },
      locals: { num: "${object('Service/web').spec.ports[1].port}" },
      outputs: { c: "${[object('Thing/a-0'), object('Thing/a-1')].map(one, one.spec.name)}" },
    },
  );
  expect(manifests).toMatchObject([
    {
      object: { metadata: { name: 'a-*' }, spec: { name: 'foo bar name' } },
      pending: { countUnknown: true, sources: [{ kind: 'Service', name: 'web' }] },
    },
  ]);
  expect(manifests[0]?.pending?.paths).toContainEqual(['spec', 'index']);
  expect(outputs(clusterOf())).toEqual({ c: '(known after apply)' });
  const instances = manifests[0].pending!.resolve(clusterOf(WEB)).map(({ object }) => object);
  expect(instances).toEqual([0, 1].map((index) => thing({ name: 'foo bar name', index }, { name: `a-${index}` })));
  expect(outputs(clusterOf(...instances))).toEqual({ c: ['foo bar name', 'foo bar name'] });
});

test('an output that fails is null, with a warning', async () => {
  const { outputs, warnings } = await loadText(thing(1), {
    outputs: { ip: `\${${IP}}`, lb: "${object('Service/web').status.ip}" },
  });
  expect(outputs(clusterOf(WEB))).toEqual({ ip: '10.0.0.7', lb: null });
  expect(warnings).toEqual([expect.stringContaining('In "lb" of `outputs`')]);
});
