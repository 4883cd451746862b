import { describe, expect, test } from '@jest/globals';
import { creationDiff, differences } from '../../src/ssa/diff.js';
import { fieldPathsOf, Mask } from '../../src/ssa/mask.js';
import { entry, object } from './objects.js';

function diff(before: object, after: object, declared = after) {
  const found = differences(object(before), object(after), object(declared), Mask.of(object(after), []));
  return found.map(({ op, path, before, after, hidden }) => [op, path, ...(hidden ? ['hidden'] : [before, after])]);
}

describe('a diff', () => {
  const annotated = (annotations: object) => ({ metadata: { annotations } });
  const [a, b] = [{ name: 'A' }, { name: 'B' }];

  test.each([
    ['names a changed field', diff({ spec: { x: 1 } }, { spec: { x: 2 } }), [['change', 'spec.x', 1, 2]]],
    [
      'quotes a key that is no word',
      diff({ data: {} }, { data: { 'a.b': '1' } }),
      [['add', 'data["a.b"]', undefined, '1']],
    ],
    ['pairs list items by name', diff({ env: [a] }, { env: [b, a] }), [['add', 'env[name=B]', undefined, b]]],
    [
      'shows a new order',
      diff({ env: [a, b] }, { env: [b, a] }),
      [['change', 'env', ['name=A', 'name=B'], ['name=B', 'name=A']]],
    ],
    [
      'does not shift items without a name',
      diff({ l: [{ x: 1 }] }, { l: [{ x: 0 }, { x: 1 }] }),
      [['add', 'l[0]', undefined, { x: 0 }]],
    ],
    [
      "leaves out kapply's annotations",
      diff(annotated({ 'kapply.dev/digest': '1' }), annotated({ 'kapply.dev/digest': '2' })),
      [],
    ],
    ['leaves out an undeclared status', diff({ status: { x: 1 } }, { status: { x: 2 } }, {}), []],
    [
      'leaves out a new default beside a change',
      diff({ spec: { x: 1 } }, { spec: { x: 2, y: 3 } }, { spec: { x: 2 } }),
      [['change', 'spec.x', 1, 2]],
    ],
    [
      "names a Secret's key alone",
      diff({ data: { pw: 'a' } }, { kind: 'Secret', data: { pw: 'b' } }),
      [['change', 'data.pw', 'hidden']],
    ],
  ])('%s', (_, actual, expected) => expect(actual).toEqual(expected));

  test('says who manages a changed field', () => {
    const live = object({ x: 1, y: 1 }, entry('kapply', 'x'), entry('kubectl-edit', 'y'));
    const after = object({ x: 2, y: 2 });
    expect(differences(live, after, after, Mask.of(after, []))).toMatchObject([
      { path: 'x', wasOurs: true, otherManagers: [] },
      { path: 'y', wasOurs: false, otherManagers: [{ manager: 'kubectl-edit' }] },
    ]);
  });

  test('of a creation is the manifest, masked', () => {
    const secret = object({ kind: 'Secret', data: { pw: 'a' } });
    expect(creationDiff(secret, Mask.of(secret, []))).toEqual([{ path: 'data', op: 'add', after: { pw: '***' } }]);
  });
});

describe('a mask', () => {
  const annotation = (kind: string, key: string, value: string) => {
    const one = object({ kind, metadata: { annotations: { [key]: value } } });
    return (Mask.of(one, []).apply(one) as typeof one).metadata.annotations?.[key];
  };

  test.each([
    ['hides a checksum that is cut short', 'Thing', 'checksum/secret', 'abc1234', '***'],
    ['hides the output of sha256sum', 'Thing', 'checksum/secret', `${'0f'.repeat(32)}  -`, '***'],
    ['hides a checksum in base64', 'Thing', 'checksum/secret', 'n4bQgYhMfWWaL-qgxVrQFaO_TxsrC4Is0V1sFbDwCgg', '***'],
    ['hides an Adler-32', 'Thing', 'checksum/secret', '73204161', '***'],
    ['shows a setting with "checksum" in its key', 'Thing', 'example.com/checksum-mode', 'warn', 'warn'],
    ['shows the name of an algorithm', 'Thing', 'checksum-algorithm', 'sha256', 'sha256'],
    ['shows a long setting', 'Thing', 'checksum', 'VerifyOnEveryRead', 'VerifyOnEveryRead'],
    ['hides what looks like a hash', 'Thing', 'config-hash', '0123456789abcdef', '***'],
    ['shows a setting with "hash" in its key', 'Thing', 'upstream-hash-by', '$request_uri', '$request_uri'],
    ['hides JSON on a Secret, which may be a copy of it', 'Secret', 'copy', '{"data":{}}', '***'],
    ['shows JSON on other kinds', 'Thing', 'copy', '{"data":{}}', '{"data":{}}'],
  ])('%s', (_, kind, key, value, shown) => expect(annotation(kind, key, value)).toBe(shown));

  test('follows a named list item to its new place', () => {
    const [secret, plain] = [
      { name: 'PW', value: 'a' },
      { name: 'LEVEL', value: 'b' },
    ];
    const declared = object({ env: [secret, plain] });
    const mask = Mask.of(declared, fieldPathsOf(declared, [['env', 0, 'value']]));
    expect(mask.apply({ env: [plain, secret] })).toEqual({ env: [plain, { name: 'PW', value: '***' }] });
  });

  test('gives back the very same value when nothing is secret', () => {
    const one = object({ data: { pw: 'a' } });
    expect(Mask.of(one, []).apply(one)).toBe(one);
  });
});
