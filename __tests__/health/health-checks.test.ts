import { expect, test } from '@jest/globals';
import { loadHealthRules } from '../../src/health/assess.js';
import type { HealthCheck } from '../../src/model/settings.js';
import { object } from '../support/objects.js';

const gadget = (status?: object, kind = 'Gadget', apiVersion = 'example.com/v1') =>
  object(apiVersion, kind, 'a', {
    metadata: { generation: 2, annotations: { 'a/b': 'c' } },
    spec: { replicas: 3 },
    status,
  });
const rules = (...checks: Partial<HealthCheck>[]) =>
  loadHealthRules(checks.map((check) => ({ apiVersion: 'example.com/v1', kind: 'Gadget', current: 'true', ...check })));

const sample = gadget({
  ready: 2,
  ratio: 0.5,
  phase: 'Up-And-Running',
  empty: '',
  nothing: null,
  zones: ['a', 'b'],
  ports: [80, 443],
  mixed: { text: 'a', number: 1, constructor: 'x' },
  since: '2024-05-01T10:00:00Z',
  conditions: [{ type: 'Ready', status: 'True', observedGeneration: 2 }, { type: 'Synced' }],
});

test.each([
  'spec.replicas + 1 > 0',
  'spec.replicas / 2 == 1 && spec.replicas % 2 == 1 && type(spec.replicas) == int',
  'status.ready * 100 / spec.replicas >= 66',
  'status.ratio < 1 && status.ready > 1.5 && status.ready == 2.0 && status.ratio * 2.0 == 1.0',
  'size(status.zones) == status.ready && status.ports[status.ready - 1] == 443 && 80 in status.ports',
  "string(spec.replicas) == '3' && status.ready != 'two' && status.nothing == null && status.phase != null",
  "status.phase.replace('-', '') == 'UpAndRunning' && status.phase.replace('-', '', 1) == 'UpAnd-Running'",
  "status.phase.charAt(1) == 'p' && 'abc'.reverse() == 'cba' && strings.quote('a') == '\"a\"'",
  "status.phase.split('-').last().value().lowerAscii() == 'running' && status.zones.join('+') == 'a+b'",
  "'%d/%d'.format([status.ready, spec.replicas]) == '2/3'",
  "'%s %.2f %e %X %b %%'.format([status.zones, status.ratio, 10.0, 255, true]) == '[a, b] 0.50 1.000000e+01 FF 1 %'",
  "status.phase.matches('(?i)^up') && matches(status.phase, r'ing\\z') && !status.phase.matches('^up')",
  "sets.contains(status.zones, ['a']) && !sets.contains(status.zones, ['a', 'c']) && sets.contains(status.zones, [])",
  "sets.intersects(status.ports, [443.0]) && sets.equivalent(status.zones, ['b', 'a', 'a'])",
  "sets.contains(status.conditions.map(c, c.type), ['Ready', 'Synced'])",
  "base64.encode(bytes('a')) == 'YQ==' && string(base64.decode('YQ==')) == 'a'",
  'status.?missing.orValue(0) + 1 == 1 && status.?missing.deeper.orValue(true) && !status.?missing.hasValue()',
  "metadata.annotations[?'a/b'] == optional.of('c') && status.?missing == optional.none() && status.?ready != optional.of(1)",
  'status.?ready.optMap(n, n + 1).value() == 3 && !status.?missing.optMap(n, n + 1).hasValue()',
  "status.?mixed.optFlatMap(m, m.?text).orValue('') == 'a' && !optional.ofNonZeroValue(status.empty).hasValue()",
  "status.conditions.filter(c, c.type == 'Ready').first().value().status == 'True'",
  "!status.conditions.filter(c, c.type == 'Other').first().hasValue() && !status.zones[?5].hasValue()",
  'optional.unwrap([status.?ready, status.?missing]) == [2] && [status.?missing].unwrapOpt().size() == 0',
  'has(status.conditions[0].status) && !has(status.conditions[1].status) && !has(status.?missing.deeper)',
  "status.conditions.exists(c, has(c.status) && c.observedGeneration == metadata.generation) && 'has(x)'.startsWith('h')",
  "status.conditions.exists(c, c.status == 'True') && status.conditions.exists_one(c, c.type == 'Ready')",
  "status.mixed.constructor == 'x' && 'text' in status.mixed && status.mixed.all(key, key != '')",
  "timestamp(status.since) + duration('1h') > timestamp('2024-05-01T10:30:00Z') && int(timestamp(status.since)) > 0",
  "string(timestamp(status.since)) == status.since && string(duration('1m')) == '60s'",
  "kind == 'Gadget' && apiVersion.endsWith('/v1') // Each field at the top is a variable.",
  'status.missing || true',
])('%s holds', async (current) => {
  expect((await rules({ current }))(sample)).toMatchObject({ state: 'ready', message: '' });
});

test.each([
  ['status.phase ==', 'Unexpected'],
  ['isReady(status)', 'isReady'],
  ["status.phase.equals('a')", 'equals'],
  ["status.conditions.all(c, c.type.beginsWith('a'))", 'beginsWith'],
  ["status.phase.replace('a') == ''", 'replace'],
  ['has(status)', 'needs a field'],
  ["'Ready'", 'true or false'],
  ['size(status.conditions)', 'true or false'],
  ["status.conditions.filter(c, c.type == 'Ready')", 'true or false'],
  ['status.?ready', 'true or false'],
])('%s is refused before there is an object', async (current, cause) => {
  await expect(rules({ current })).rejects.toThrow(new RegExp(`"current" of Gadget is not valid CEL: .*${cause}`));
});

test.each([
  ['status.phase', 'true or false'],
  ['status.phase > 1', 'no such overload'],
  ['status.ready + 0.5 > 1.0', 'no such overload'],
  ["status.ready.startsWith('a')", 'no matching overload'],
  ['status.phase && true', 'bool operands'],
  ['status.ready.all(c, true)', 'comprehension'],
  ["status.phase.matches('(')", 'regular expression'],
  ["'%d'.format([status.phase]) == ''", '%d'],
  ['self.status.ready > 0', 'as in status.phase'],
  ['staus.ready > 0', 'Did you mean status?'],
])('%s fails for good at its first evaluation', async (current, cause) => {
  const health = (await rules({ current }))(sample);
  expect(health).toMatchObject({ state: 'failed', final: true, message: expect.stringContaining(cause) });
});

test.each([
  'status.missing > 0',
  'has(status.missing.deeper)',
  "data.token != ''",
  "status.zones[2] == 'c'",
  'status.?missing.value()',
  'status.nothing',
  'status.nothing > 0',
  'status.nothing.deeper',
  'size(status.nothing) > 0',
  'status.nothing.all(c, true)',
  'status.ratio * 100 >= 100',
  'int(status.empty) > 0',
  "timestamp(status.empty) > timestamp('2024-05-01T10:30:00Z')",
  '1 / (status.ready - 2) > 0',
])('%s waits for a value', async (current) => {
  expect((await rules({ current }))(sample).state).toBe('progressing');
});

test('an object with no status has not passed a check for the absence of errors', async () => {
  const assess = await rules({ current: '!has(status.error)' });
  expect([gadget(), gadget({})].map((each) => assess(each).state)).toEqual(['progressing', 'ready']);
});

test('a status about any other generation means not yet', async () => {
  const assess = await rules({});
  const states = [1, 2, 3].map((observedGeneration) => assess(gadget({ observedGeneration })).state);
  expect(states).toEqual(['progressing', 'ready', 'progressing']);
});

test('an entry with no kind covers its group, except the kinds that have their own', async () => {
  const assess = await rules({ kind: undefined, current: 'false' }, {});
  const objects = [
    gadget({}),
    gadget({}, 'Widget', 'example.com/v2'),
    gadget({ ready: true }, 'Widget', 'a.example.com/v1'),
  ];
  expect(objects.map((each) => assess(each).state)).toEqual(['ready', 'progressing', 'ready']);
  await expect(rules({ kind: undefined }, { kind: undefined })).rejects.toThrow('more than one entry');
});

test('`failed` ends the wait at once, unless it holds only for want of its condition', async () => {
  const every = (status: string) => `status.conditions.filter(c, c.type == 'Up').all(c, c.status == '${status}')`;
  const assess = await rules({ failed: every('False'), current: every('True') });
  const healthWith = (type: string) => assess(gadget({ conditions: [{ type, status: 'False' }] }));
  expect(healthWith('Up')).toMatchObject({ state: 'failed', gaveUp: expect.anything() });
  expect(healthWith('Installed').gaveUp).toBeUndefined();
});
