import { expect, test } from '@jest/globals';
import { withGeneratedUnknown } from '../../src/ssa/generated.js';

const REQUEST = { now: Date.parse('2027-01-02T17:15:00Z'), username: 'system:serviceaccount:ci:planner' };

test.each([
  ['2027-01-02T17:15:00Z', true],
  ['20270102-1715', true],
  ['Sat, 02 Jan 2027 17:15:00 GMT', true],
  ['expires 2027-04-02 17:15', true],
  [`${REQUEST.now}`, true],
  [REQUEST.now / 1000, true],
  ['by system-serviceaccount-ci-planner', true],
  ['app:20240501-1200', false],
  ['app:2027-01-02', false],
  ['1073741824', false],
  ['123456789012.dkr.ecr.eu-west-1.amazonaws.com/app:1', false],
  [`app@sha256:ab${REQUEST.now / 1000}cd`, false],
])('%s, given twice, differs in a later request: %s', (after, isUnknown) => {
  const mutations = [{ path: 'field', op: 'change' as const, after }];
  expect(withGeneratedUnknown(mutations, mutations, REQUEST)[0].unknown ?? false).toBe(isUnknown);
});

test.each([
  ['admin', true],
  ['{"username":"admin","groups":[]}', true],
  ['created by admin', true],
  ['cluster-admin', false],
])('%s names the user admin: %s', (after, isUnknown) => {
  const mutations = [{ path: 'field', op: 'add' as const, after }];
  const [{ unknown = false }] = withGeneratedUnknown(mutations, mutations, { ...REQUEST, username: 'admin' });
  expect(unknown).toBe(isUnknown);
});
