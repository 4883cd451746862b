import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { inventoryKeyOf, parseInventoryKey } from '../../src/inventory/format.js';

const RBAC = 'rbac.authorization.k8s.io';

test.each([
  [{ group: 'apps', kind: 'Deployment', namespace: 'default', name: 'foo' }, 'default_foo_apps_Deployment'],
  [{ group: '', kind: 'Secret', namespace: 'default', name: 'secret' }, 'default_secret__Secret'],
  [{ group: '', kind: 'Namespace', namespace: '', name: 'prod' }, '_prod__Namespace'],
  [{ group: RBAC, kind: 'ClusterRole', namespace: '', name: 'system:reader' }, `_system__reader_${RBAC}_ClusterRole`],
])('%j has the key of cli-utils, and reads back', (id, key) => {
  expect(inventoryKeyOf(id)).toBe(key);
  expect(parseInventoryKey(key)).toEqual(id);
});

test('a key with too many or too few fields is an error', () => {
  expect(() => parseInventoryKey(`_my_role_${RBAC}_ClusterRole`)).toThrow('too many fields');
  expect(() => parseInventoryKey('foo')).toThrow('too few fields');
});

test('an object gets a key only if it reads back from it', () => {
  const name = fc.string({ unit: fc.constantFrom(...'ab:_.- é'), minLength: 1, maxLength: 6 });
  const id = fc.record({
    group: fc.constantFrom('', 'apps', RBAC),
    kind: fc.constant('Role'),
    namespace: fc.constantFrom('', 'shop'),
    name,
  });
  fc.assert(
    fc.property(id, (one) => {
      const key = inventoryKeyOf(one);
      fc.pre(key !== undefined);
      expect(parseInventoryKey(key ?? '')).toEqual({ ...one });
    }),
    { seed: 1, numRuns: 500 },
  );
});
