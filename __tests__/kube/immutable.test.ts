import { expect, test } from '@jest/globals';
import { isImmutableByRule, saysImmutable } from '../../src/kube/immutable.js';

test.each([
  ['Invalid value: {"app":"web"}: field is immutable', true],
  ['Invalid value: ["None"]: may not change once set', true],
  ['Forbidden: updates to parameters are forbidden.', true],
  ['Forbidden: may not be changed in an update.', true],
  ['Invalid value: {"Name":"b"}: cannot change roleRef', true],
  ['Forbidden: spec is immutable after creation\n+ "StorageClassName": "reduced-redundancy"', true],
  ['Forbidden: field can not be less than previous value', false],
  ['Invalid value: 1: cannot be changed to a smaller size', false],
  ['Invalid value: "immutable": must be a valid port name', false],
  ['Not found: "cache"', false],
])('whether "%s" says that a field is immutable', (message, expected) => {
  expect(saysImmutable({ message })).toBe(expected);
});

test.each([
  ['self == oldSelf', 'no', true],
  ['oldSelf.zone == self.zone && self.?tier == oldSelf.?tier', 'no', true],
  ["oldSelf == '' || self == oldSelf", 'no', true],
  ['!oldSelf.hasValue() || self == oldSelf.value()', 'no', true],
  ['!has(oldSelf.zone) || has(self.zone)', 'no', true],
  ["self.type != 'a' || self.zone == oldSelf.zone", 'zone is immutable for type a', true],
  ['self >= oldSelf', 'size is immutable', false],
  ['quantity(self).compareTo(quantity(oldSelf)) != -1', 'cannot be changed like that', false],
  ["self == oldSelf || (oldSelf == 'low' && self == 'medium')", 'one step at a time', false],
  ['self.zone == oldSelf.zoneBefore', 'no', false],
  ['self.size() != 0', 'is immutable', undefined],
])('whether the rule %s makes a field immutable', (rule, message, expected) => {
  const disks = { items: { 'x-kubernetes-validations': [{ rule, message }] } };
  const schema = { properties: { spec: { properties: { disks } } } };
  const cause = { field: 'spec.disks[0]', message: `Invalid value: "object": ${message}` };
  expect(isImmutableByRule(cause, schema)).toBe(expected);
});
