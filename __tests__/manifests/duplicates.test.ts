import { expect, test } from '@jest/globals';
import { withoutDuplicates } from '../../src/manifests/duplicates.js';
import { at, type Path } from '../../src/model/json.js';
import type { KubeObject } from '../../src/model/object.js';

const POD = ['spec', 'jobTemplate', 'spec', 'template', 'spec'];
const CONTAINER = [...POD, 'initContainers', 0];

function cronJob(container: object, pod: object = {}): KubeObject {
  const spec = { jobTemplate: { spec: { template: { spec: { initContainers: [container], ...pod } } } } };
  return { apiVersion: 'batch/v1', kind: 'CronJob', metadata: { name: 'nightly' }, spec };
}

const variable = (pair: string) => {
  const [name, value] = pair.split('=');
  return value === undefined ? { name, valueFrom: { secretKeyRef: { name: 'login', key: 'a' } } } : { name, value };
};
const env = (text: string) => text.split(' ').map(variable);

test.each([
  ['the last one counts', 'A=1 B=2 A=3', 'B=2 A=3'],
  ['a reference in between means the earlier one', 'A=1 B=$(A) A=2 C=$(A)', 'B=1 A=2 C=$(A)'],
  ['a reference to itself means the earlier one', 'P=/a P=$(P):/b P=$(P):/c', 'P=/a:/b:/c'],
  ['an escaped reference is text', 'A=1 B=$$(A)$$$(A) A=2', 'B=$$(A)$$1 A=2'],
  ['a value that only the kubelet knows stays, renamed', 'A A=$(A)!', 'A_EARLIER A=$(A_EARLIER)!'],
  ['and goes if nothing refers to it', 'A A=1', 'A=1'],
  ['a value is not moved past what it refers to', 'A=$(B) B=1 A=$(A)', 'A_EARLIER=$(B) B=1 A=$(A_EARLIER)'],
  ['two names are resolved in turn', 'A=1 B=$(A) A=2 B=$(B)$(A)', 'A=2 B=1$(A)'],
])('env: %s', (_, written, applied) => {
  const { object } = withoutDuplicates(cronJob({ env: env(written) }), []);
  expect(at(object, ...CONTAINER, 'env')).toEqual(env(applied));
});

test('a secret is never copied, and is followed to its new place', () => {
  const valueAt = (index: number): Path => [...CONTAINER, 'env', index, 'value'];
  const unique = withoutDuplicates(cronJob({ env: env('A=1 A=2 S=secret S=$(S)!') }), [valueAt(2)]);
  expect(at(unique.object, ...CONTAINER, 'env')).toEqual(env('A=2 S_EARLIER=secret S=$(S_EARLIER)!'));
  expect([0, 2].map((index) => unique.currentPath(valueAt(index)))).toEqual([undefined, valueAt(1)]);
  expect(unique.writtenPath(valueAt(1))).toEqual(valueAt(2));
});

test('other lists are joined where that keeps their meaning', () => {
  const ports = [{ containerPort: 80 }, { containerPort: 80, protocol: 'UDP' }, { containerPort: 80, name: 'web' }];
  const hostAliases = ['a', 'b'].map((name) => ({ ip: '10.0.0.1', hostnames: [name] }));
  const imagePullSecrets = ['a', 'b', 'a'].map((name) => ({ name }));
  const { object, warnings } = withoutDuplicates(cronJob({ ports }, { hostAliases, imagePullSecrets }), []);
  expect(at(object, ...POD)).toEqual({
    initContainers: [{ ports: [ports[2], ports[1]] }],
    hostAliases: [{ ip: '10.0.0.1', hostnames: ['a', 'b'] }],
    imagePullSecrets: imagePullSecrets.slice(0, 2),
  });
  expect(warnings).toHaveLength(3);
});

test.each([
  ['two names for one port', { ports: ['web', 'metrics'].map((name) => ({ containerPort: 80, name })) }],
  ['malformed lists', { env: [null, null, 'A', 'A', {}, {}], ports: 'none' }],
])('%s are left to the server', (_, container) => {
  const written = cronJob(container);
  expect(withoutDuplicates(written, []).object).toBe(written);
});
