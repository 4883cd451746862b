import { describe, expect, test } from '@jest/globals';
import { provesNoOp } from '../../src/ssa/no-op-proof.js';
import { predictApply } from '../../src/ssa/predict.js';
import { fields, object } from './objects.js';

const env = (...names: string[]) => names.map((name) => ({ name }));
const items = (...names: string[]) => names.flatMap((name) => [`env/name=${name}`, `env/name=${name}/name`]);

describe('the no-op proof', () => {
  type Row = [string, declared: object, live: object, ours: string[]];
  const metadata = { annotations: { digest: '1' } };
  const proves = (declared: object, live: object, ours: string[]) =>
    provesNoOp(
      object({ metadata, ...declared }),
      object({ metadata, ...live }),
      fields('metadata/annotations/digest', ...ours),
    );

  test.each<Row>([
    ['each declared field is ours and equal', { x: 1 }, { x: 1 }, ['x']],
    ['others have added fields', { spec: { x: 1 } }, { spec: { x: 1, y: 2 } }, ['spec/x']],
    ['the server respells a quantity', { limits: { cpu: 0.5 } }, { limits: { cpu: '500m' } }, ['limits/cpu']],
    ['the server drops an empty value', { x: false }, {}, ['x']],
    ['an atomic list gets a default', { ports: [{ port: 1 }] }, { ports: [{ port: 1, protocol: 'TCP' }] }, ['ports']],
    ['others have added list items', { env: env('A', 'B') }, { env: env('A', 'X', 'B') }, items('A', 'B')],
  ])('holds when %s', (_, ...row) => expect(proves(...row)).toBe(true));

  test.each<Row>([
    ['a value differs', { x: 1 }, { x: 2 }, ['x']],
    ['an equal field is not ours', { x: 1, y: 2 }, { x: 1, y: 2 }, ['x']],
    ['a field of ours is no longer declared', { x: 1 }, { x: 1, y: 2 }, ['x', 'y']],
    ['list items are in another order', { env: env('A', 'B') }, { env: env('B', 'A') }, items('A', 'B')],
    ['an atomic value has a field too many', { selector: { a: '1' } }, { selector: { a: '1', b: '2' } }, ['selector']],
    ['text outside a quantity is respelt', { data: { cpu: '0.5' } }, { data: { cpu: '500m' } }, ['data/cpu']],
    ['the API version differs', { apiVersion: 'v2', x: 1 }, { x: 1 }, ['x']],
  ])('fails when %s', (_, ...row) => expect(proves(...row)).toBe(false));
});

test.each<[string, declared: object, live: object, ours: string[], others: string[], result: object]>([
  ['a declared value wins', { x: 2 }, { x: 1 }, [], ['x'], { x: 2 }],
  ['a field that was only ours is removed', {}, { x: 1 }, ['x'], [], {}],
  ['a field that another shares stays', {}, { x: 1 }, ['x'], ['x'], { x: 1 }],
  ['a default stays', { spec: { x: 2 } }, { spec: { x: 1, y: 1 } }, ['spec/x'], [], { spec: { x: 2, y: 1 } }],
  ['an atomic list is replaced', { args: ['c'] }, { args: ['a', 'b'] }, ['args'], [], { args: ['c'] }],
  [
    'a quantity keeps its spelling',
    { limits: { cpu: 1 } },
    { limits: { cpu: '1' } },
    ['limits/cpu'],
    [],
    { limits: { cpu: '1' } },
  ],
  ['an empty map is not stored', { nodeSelector: {}, emptyDir: {} }, {}, [], [], { emptyDir: {} }],
  [
    'list items of others stay',
    { env: env('B', 'C') },
    { env: env('A', 'X', 'B') },
    items('A', 'B'),
    items('X'),
    { env: env('X', 'B', 'C') },
  ],
])('in a predicted apply, %s', (_, declared, live, ours, others, result) => {
  const ownership = { ours: fields(...ours), others: fields(...others), sameManifest: false, keepsEmptyValues: false };
  expect(predictApply(object(declared), object(live), ownership)).toEqual(object(result));
});
