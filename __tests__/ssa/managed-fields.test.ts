import { describe, expect, test } from '@jest/globals';
import { removedServiceAccountFields } from '../../src/ssa/defaults.js';
import { intersect, project, subtract, undeclared, union } from '../../src/ssa/field-set.js';
import { Managers } from '../../src/ssa/managers.js';
import { entry, fields, object } from './objects.js';

describe('field sets', () => {
  const [a, b] = [fields('spec/x', 'spec/y'), fields('spec/y', 'data/z')];

  test.each([
    ['a union has the fields of either', union(a, b), fields('spec/x', 'spec/y', 'data/z')],
    ['an intersection has the fields of both', intersect(a, b), fields('spec/y')],
    ['a difference drops a parent with its last field', subtract(b, fields('data/z')), fields('spec/y')],
    ['no fields at all is undefined', subtract(a, a), undefined],
    ['a parent is not a member because of its children', intersect(a, fields('spec')), undefined],
    ['what a manifest leaves out is undeclared', undeclared(a, { spec: { x: 0 } }), fields('spec/y')],
    [
      'list items are matched by their keys, in any order',
      undeclared(fields('env/name=A/value', 'env/name=B/value'), { env: [{ name: 'C' }, { name: 'A', value: '' }] }),
      fields('env/name=B/value'),
    ],
    [
      'a port without a protocol is TCP',
      undeclared({ 'k:{"port":80,"protocol":"TCP"}': {} }, [{ port: 80 }]),
      undefined,
    ],
  ])('%s', (_, actual, expected) => expect(actual).toEqual(expected));

  test('a projection keeps the fields of the set, and the keys of its list items', () => {
    const value = { x: 1, env: [{ name: 'A', value: '1', other: 2 }, { name: 'B' }] };
    expect(project(value, fields('env/name=A/value'))).toEqual({ env: [{ name: 'A', value: '1' }] });
  });
});

describe('managers', () => {
  const managersOf = (...entries: ReturnType<typeof entry>[]) => new Managers(object({}, ...entries));

  test.each([
    ["Helm's fields are adopted", [entry('helm', 'spec/x')], fields('spec/x')],
    ["a controller's fields are not", [entry('operator', 'spec/x')], undefined],
    ['fields of another API version are not', [{ ...entry('helm', 'spec/x'), apiVersion: 'v2' }], undefined],
    ['nothing is, once kapply has applied', [entry('helm', 'spec/x'), entry('kapply', 'spec/y')], undefined],
  ])('of an earlier tool, %s', (_, entries, expected) =>
    expect(managersOf(...entries).ofPreviousTool).toEqual(expected),
  );

  test('the values of a Secret that was created by hand are not adopted', () => {
    const live = object({ kind: 'Secret' }, entry('kubectl-create', 'data/password', 'type'));
    expect(new Managers(live).ofPreviousTool).toEqual(fields('type'));
  });

  test.each([
    ['an undeclared field from kubectl is one', entry('kubectl-edit', 'spec/x', 'spec/y'), fields('spec/y')],
    ['one from a controller is not', entry('operator', 'spec/y'), undefined],
    ['one in the status is not', { ...entry('kubectl', 'status/y'), subresource: 'status' }, undefined],
  ])('of edits, %s', (_, other, expected) =>
    expect(managersOf(other).edits(object({ spec: { x: 1 } }))).toEqual(expected),
  );

  test('a removed field that kubectl shares must be adopted, but not one that a controller shares', () => {
    const managers = managersOf(entry('kapply', 'a', 'b', 'c'), entry('kubectl', 'a', 'c'), entry('operator', 'b'));
    expect(managers.sharedRemovedFields(object({ c: 1 }))).toEqual(fields('a'));
  });

  test('adopting fields takes them from deploy tools, and never from a controller', () => {
    const managers = managersOf(entry('kapply', 'a'), entry('helm', 'b'), entry('operator', 'b'));
    expect(managers.entriesAfter(fields('b'))).toEqual([entry('kapply', 'a', 'b'), entry('operator', 'b')]);
  });

  test('removing serviceAccountName also removes the copy that the server made of it', () => {
    expect(removedServiceAccountFields(fields('spec/serviceAccountName'), object({ spec: {} }))).toEqual(
      fields('spec/serviceAccountName', 'spec/serviceAccount'),
    );
  });
});
