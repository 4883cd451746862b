import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { forEachLeaf, withValue, type Path } from '../../src/model/json.js';
import { app } from '../e2e/app.js';
import * as t from '../support/index.js';

const RBAC = 'rbac.authorization.k8s.io';
const WRONG = [null, 'text', 7, true, [], [null], ['text'], {}, { key: null }];

const podSpec = {
  serviceAccountName: 'web',
  imagePullSecrets: [{ name: 'registry' }],
  volumes: [{ name: 'all', projected: { sources: [{ secret: { name: 'login' } }] } }],
};
const container = { envFrom: [{ configMapRef: { name: 'old' } }], env: [{ name: 'A', value: '1' }] };
const NAMESPACED = [
  t.deployment('a', { replicas: 0, podSpec, container }),
  t.service('a'),
  t.object(`${RBAC}/v1`, 'RoleBinding', 'a', {
    roleRef: { apiGroup: RBAC, kind: 'Role', name: 'a' },
    subjects: [{ kind: 'ServiceAccount', name: 'default' }],
  }),
  t.object('autoscaling/v2', 'HorizontalPodAutoscaler', 'a', {
    metadata: { ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name: 'a', uid: '1' }] },
    spec: { maxReplicas: 1, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'a' } },
  }),
];
const CLUSTER_WIDE = [
  t.crd('Gadget'),
  t.object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'a', {
    webhooks: [{ name: 'a.example.com', rules: [{ apiGroups: ['a'], resources: ['b'] }] }],
  }),
];

/** Copies of the objects, each with one field, at any depth, of a wrong type. */
function malformed(objects: Record<string, any>[]) {
  return objects.flatMap((object) => {
    const paths: Path[] = [];
    forEachLeaf(object, (_, path) => paths.push(...path.map((_step, depth) => path.slice(0, depth + 1))));
    const fields = paths.filter(
      ([first, second]) =>
        !['apiVersion', 'kind'].includes(`${first}`) && (first !== 'metadata' || second === 'ownerReferences'),
    );
    const changes = fc.sample(fc.tuple(fc.constantFrom(...fields), fc.constantFrom(...WRONG)), {
      seed: 1,
      numRuns: 60,
    });
    return changes.map(([path, value], index) =>
      withValue(withValue(object, path, value), ['metadata', 'name'], `copy-${index}`),
    );
  });
}

test.concurrent.each([
  ['plan', [...NAMESPACED, ...CLUSTER_WIDE]],
  ['apply', NAMESPACED],
])('%s reports fields of the wrong type as invalid objects, and does not crash', async (command, objects) => {
  const shop = await app({ 'validation-policy': 'SkipInvalid', wait: false });
  await shop.deploy([t.configMap('old')]);
  const migrate = t.annotated(t.job('migrate'), { 'kapply.dev/hook': 'pre-apply' });
  const { result } = await shop.apply(
    [migrate, t.object('networking.k8s.io/v1', 'Ingress', 'a'), ...malformed(objects)],
    { command },
  );
  expect(result.error).toBeUndefined();
  expect(result.objects.filter(({ status }) => status === 'invalid').length).toBeGreaterThan(objects.length * 20);
});
