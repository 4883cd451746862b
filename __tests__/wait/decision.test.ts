import { describe, expect, test } from '@jest/globals';
import { loadHealthRules } from '../../src/health/assess.js';
import { podFailuresOf } from '../../src/health/pod-failure.js';
import { idOf, keyOf } from '../../src/model/object.js';
import { decide, initialState, type EvidenceLookup, type WaitDecision } from '../../src/wait/decision.js';
import { staysAtZero, type WaitStart } from '../../src/wait/freshness.js';
import { startingUntil } from '../../src/wait/grace.js';
import * as t from '../support/objects.js';

// Every time in this file is in seconds from the start of the wait.
const START = Date.parse('2030-01-01T00:00:00Z');
const ms = (seconds: number) => START + seconds * 1000;
const seconds = (time: number) => (time - START) / 1000;
const stamp = (at: number) => new Date(ms(at)).toISOString();
const assess = await loadHealthRules([]);

function live(object: any, status?: object, metadata = {}) {
  const usual = { namespace: 'shop', uid: 'uid', generation: 2, creationTimestamp: stamp(0) };
  return { ...object, metadata: { ...object.metadata, ...usual, ...metadata }, status };
}

/** A Deployment of three replicas, of which `ready` are. */
function web(ready: number, status = {}, options: t.WorkloadOptions = {}) {
  const counts = { observedGeneration: 2, replicas: 3, updatedReplicas: 3, availableReplicas: ready };
  return live(t.deployment('web', { replicas: 3, podSpec: { restartPolicy: 'Always' }, ...options }), {
    ...counts,
    ...status,
  });
}

function pod(state: object, { restartCount = 0, phase = 'Running', createdAt = 0, ...options }: any = {}) {
  const status = { phase, containerStatuses: [{ name: 'app', state, restartCount }] };
  return live(t.pod('web-1', options), status, { creationTimestamp: stamp(createdAt) });
}

const waiting = (reason: string, options = {}) => pod({ waiting: { reason } }, { phase: 'Pending', ...options });
const crashed = (at: number, options = {}) => pod({ terminated: { exitCode: 1, finishedAt: stamp(at) } }, options);
const says = (type: string, status: string, more = {}) => ({ conditions: [{ type, status, ...more }] });
const gadget = (status?: object, metadata = {}) => live(t.object('example.com/v1', 'Gadget', 'a'), status, metadata);
const pvc = (spec = {}, metadata = {}) => live(t.pvc('data', spec), { phase: 'Pending' }, metadata);
const deadline = (at: number) =>
  says('Progressing', 'False', { reason: 'ProgressDeadlineExceeded', lastTransitionTime: stamp(at) });
const unschedulable = live(t.pod('web-1'), says('PodScheduled', 'False', { reason: 'Unschedulable' }));
const PULL = [waiting('ErrImagePull')];

/** What has changed. The rest stays as in the step before. */
interface News {
  object?: any;
  pods?: any[];
  /** To the last lookup. Null stands for reads that failed. */
  answer?: boolean | null;
  progressedAt?: number;
  startingUntil?: number;
  wrote?: any;
}
type Moment = [at: number, news: News, decision: string];
type Options = Partial<WaitStart> & { grace?: number };

function describeDecision(decision: WaitDecision): string {
  if (decision.action === 'look-up') return decision.lookup.question;
  if (decision.action !== 'wait' || decision.reviewAt === Infinity) return decision.action;
  return `wait until ${seconds(decision.reviewAt)}`;
}

function freeze<T>(value: T): T {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(freeze);
  return value;
}

/** Checks each decision, with frozen arguments, and gives the last one. The grace is 30 seconds. */
function play(moments: Moment[], { grace = 30, ...start }: Options = {}) {
  let [object, pods] = [moments[0][1].object, [] as any[]];
  let state = initialState({ live: object, written: true, hasStatus: true, startedAt: START, ...start }, grace * 1000);
  let lookup: EvidenceLookup | undefined;
  const deploy = { progressedAt: 0, startingUntil: 0, writtenAt: new Map<string, number>() };
  const decisions = moments.map(([at, news]) => {
    [object, pods] = [news.object ?? object, news.pods ?? pods];
    if (news.progressedAt) deploy.progressedAt = ms(news.progressedAt);
    if (news.startingUntil) deploy.startingUntil = ms(news.startingUntil);
    if (news.wrote) deploy.writtenAt.set(keyOf(idOf(live(news.wrote))), ms(at));
    const assessment = { object, health: assess(object), podFailures: podFailuresOf(pods) };
    const evidence = news.answer === undefined ? undefined : { ...lookup!, answer: news.answer ?? undefined };
    const [next, decision] = decide(freeze(state), freeze({ assessment, deploy: { ...deploy }, evidence }), ms(at));
    state = next;
    if (decision.action === 'look-up') lookup = decision.lookup;
    return decision;
  });
  expect(decisions.map(describeDecision)).toEqual(moments.map(([, , expected]) => expected));
  return { state, decision: decisions.at(-1)! };
}

function rules(table: Record<string, Moment[] | [Options, ...Moment[]]>): void {
  test.each(Object.entries(table))('%s', (_, [first, ...rest]) => {
    if (Array.isArray(first)) play([first, ...rest]);
    else play(rest, first);
  });
}

describe('a status that decides', () =>
  rules({
    'a ready object is ready at once': [[0, { object: web(3) }, 'ready']],
    'a rollout is ready when its last pod is': [
      [0, { object: web(2) }, 'wait until 30'],
      [1, { object: web(3) }, 'ready'],
    ],
    'a failed Job fails at once': [[0, { object: live(t.job('seed'), says('Failed', 'True')) }, 'fail']],
    'a progress deadline that passes during the wait fails it at once': [
      [0, { object: web(0) }, 'wait until 30'],
      [1, { object: web(0, deadline(1)) }, 'fail'],
    ],
    'a progress deadline from before the run does not count, but a new one does': [
      [0, { object: web(0, deadline(-60)) }, 'wait until 30'],
      [9, { object: web(0, deadline(9)) }, 'fail'],
    ],
    'a custom resource that stalled before the run gets the grace': [
      [0, { object: gadget(says('Stalled', 'True')) }, 'wait until 30'],
      [30, {}, 'is-fault'],
    ],
    'an object that is only slow waits for its timeout': [[0, { object: gadget(says('Ready', 'False')) }, 'wait']],
  }));

describe('a status that is silent or stale', () => {
  const ready = says('Ready', 'True');
  const before = gadget(ready, { generation: 1 });
  const old = (at: number) => gadget(undefined, { creationTimestamp: stamp(at) });
  rules({
    'a silent object passes after 5 seconds': [
      [0, { object: gadget() }, 'wait until 5'],
      [5, {}, 'ready'],
    ],
    'a status that has begun, and says nothing about health, passes after 20 seconds': [
      [0, { object: gadget({ conditions: [] }) }, 'wait until 20'],
      [20, {}, 'ready'],
    ],
    'a controller that reports within the pause is awaited': [
      [0, { object: gadget() }, 'wait until 5'],
      [4, { object: gadget(says('Ready', 'False')) }, 'wait'],
    ],
    'a kind without a status subresource gets no pause': [{ hasStatus: false }, [0, { object: gadget() }, 'ready']],
    'an unchanged object gets what is left of the pause': [
      { written: false },
      [0, { object: old(-2) }, 'wait until 3'],
    ],
    'a clock that is ahead does not lengthen the pause': [{ written: false }, [0, { object: old(9) }, 'wait until 5']],
    'an object that was silent for a minute gets no pause': [{ before: old(-61) }, [0, { object: gadget() }, 'ready']],
    'its replacement gets a pause': [
      { before: gadget(undefined, { uid: 'other', creationTimestamp: stamp(-61) }) },
      [0, { object: gadget() }, 'wait until 5'],
    ],
    'a status that may be about the old spec is distrusted for 5 seconds': [
      { before },
      [0, { object: gadget(ready) }, 'wait until 5'],
      [5, {}, 'ready'],
    ],
    'such a status is trusted once it changes': [
      { before },
      [0, { object: gadget(ready) }, 'wait until 5'],
      [1, { object: gadget({ ...ready, size: 2 }) }, 'ready'],
    ],
    'a status that names its generation is trusted': [
      { before },
      [0, { object: gadget({ ...ready, observedGeneration: 2 }) }, 'ready'],
    ],
    'a status is trusted if the spec did not change': [
      { before: gadget(ready) },
      [0, { object: gadget(ready) }, 'ready'],
    ],
  });

  test.each([undefined, { conditions: [] }])('the status %j passes with its health unknown', (status) => {
    const { decision } = play([[20, { object: gadget(status) }, 'ready']]);
    expect(decision).toMatchObject({ message: 'Its health is unknown, as it reports none.' });
  });

  test('a timeout during a pause gives the reason for the pause', () => {
    const { state } = play([[0, { object: gadget(ready) }, 'wait until 5']], { before });
    expect(state.assessment.health.message).toBe('Its controller has not yet seen the change.');
  });

  const scaled = (replicas: number, status: object) => live(t.deployment('web', { replicas }), status);
  test.each([
    ['stays at zero', scaled(0, { observedGeneration: 2 }), 0, true],
    ['is scaled up', scaled(0, { observedGeneration: 2 }), 1, false],
    ['still has pods', scaled(0, { observedGeneration: 2, replicas: 1 }), 0, false],
    ['may have pods that its status lacks', scaled(0, { observedGeneration: 1 }), 0, false],
  ])('only a workload with no pods before or after needs no wait: one that %s', (_, earlier, replicas, expected) => {
    expect(staysAtZero(earlier, scaled(replicas, earlier.status))).toBe(expected);
  });
});

describe('a container without a probe', () => {
  const command = { probe: false, container: { command: ['serve'] } };
  const probed = { container: { command: ['serve'], readinessProbe: { tcpSocket: { port: 80 } } } };
  const rollout = (options: t.WorkloadOptions, decision: string): Moment[] => [
    [0, { object: web(0, {}, options) }, 'wait until 30'],
    [1, { object: web(3, {}, options) }, decision],
  ];
  rules({
    "with the manifest's own command, it must stay ready for 3 seconds": [
      ...rollout(command, 'wait until 4'),
      [4, {}, 'ready'],
    ],
    'the 3 seconds start again after it was unready': [
      ...rollout(command, 'wait until 4'),
      [2, { object: web(0, {}, command) }, 'wait until 30'],
      [3, { object: web(3, {}, command) }, 'wait until 6'],
    ],
    'a probe makes that needless': rollout(probed, 'ready'),
    'minReadySeconds makes that needless': rollout({ ...command, spec: { minReadySeconds: 5 } }, 'ready'),
    'one that was never seen unready is ready at once': [
      [0, { object: web(3, { observedGeneration: 1 }, command) }, 'wait until 30'],
      [1, { object: web(3, {}, command) }, 'ready'],
    ],
    'one that crashed must stay ready for 3 seconds, whatever its command': [
      [0, { object: web(0), pods: [crashed(0, { probe: false })] }, 'wait until 30'],
      [1, { object: web(3), pods: [] }, 'wait until 4'],
    ],
    'a crash of a container with a probe needs no such proof': [
      [0, { object: web(0), pods: [crashed(0, probed)] }, 'wait until 30'],
      [1, { object: web(3), pods: [] }, 'ready'],
    ],
  });
});

describe('the grace of a fault', () => {
  const pulling: Moment = [0, { object: web(0), pods: PULL }, 'wait until 30'];
  const failedPods = (count: number) => Array(count).fill(crashed(0, { phase: 'Failed' }));
  const needsSecret = (createdAt: number) => [
    waiting('CreateContainerConfigError', { createdAt, container: { envFrom: [{ secretRef: { name: 'key' } }] } }),
  ];
  rules({
    'a fault fails the wait once it has lasted and the evidence confirms it': [
      pulling,
      [29, {}, 'wait until 30'],
      [30, {}, 'is-fault'],
      [31, { answer: true }, 'fail'],
    ],
    'with a grace of 0 no fault fails early': [{ grace: 0 }, [0, { object: web(0), pods: PULL }, 'wait']],
    'each kind of fault has its own grace, from when it was first seen': [
      pulling,
      [10, { pods: [waiting('CreateContainerConfigError')] }, 'wait until 40'],
      [20, { pods: PULL }, 'wait until 30'],
    ],
    'a failing readiness probe is no fault': [[0, { object: web(0), pods: [pod({ running: {} })] }, 'wait']],
    'progress anywhere in the deploy restarts the grace': [pulling, [30, { progressedAt: 20 }, 'wait until 50']],
    'a count of ready pods is progress only the first time': [
      pulling,
      [10, { object: web(1) }, 'wait until 40'],
      [20, { object: web(0) }, 'wait until 40'],
      [25, { object: web(1) }, 'wait until 40'],
    ],
    'progress during the lookup saves the wait': [
      pulling,
      [30, {}, 'is-fault'],
      [31, { answer: true, progressedAt: 31 }, 'wait until 61'],
    ],
    'only one lookup runs at a time': [pulling, [30, {}, 'is-fault'], [31, {}, 'wait until 30']],
    'lookups that find no fault back off, up to 15 seconds': [
      [0, { object: web(0), pods: [unschedulable] }, 'wait until 30'],
      ...[30, 31, 33, 37, 45, 60].flatMap((at, index, times): Moment[] => [
        [at, {}, 'is-fault'],
        [at, { answer: false }, `wait until ${times[index + 1] ?? 75}`],
      ]),
    ],
    'a crash waits while another object is starting': [
      [0, { object: web(0), pods: [crashed(0)], startingUntil: 120 }, 'wait until 30'],
      [119, {}, 'wait until 30'],
      [120, {}, 'is-fault'],
    ],
    'a failed pull does not wait for other objects': [pulling, [30, { startingUntil: 120 }, 'is-fault']],
    'a container that crashed before the last progress gets its next restart': [
      [0, { object: web(0), pods: [crashed(0, { restartCount: 4 })] }, 'wait until 30'],
      [5, { progressedAt: 5 }, 'wait until 95'],
      [80, { pods: [crashed(80, { restartCount: 5 })] }, 'is-fault'],
    ],
    'that restart is at most five minutes after the crash': [
      [0, { object: web(0), pods: [crashed(-101, { restartCount: 20 })], progressedAt: -1 }, 'wait until 215'],
    ],
    'an old pod gets its next try after a write of the Secret that it uses': [
      [0, { object: web(0), pods: needsSecret(-101), wrote: t.secret('key') }, 'wait until 115'],
    ],
    'a write of another Secret changes nothing': [
      [0, { object: web(0), pods: needsSecret(-101), wrote: t.secret('other') }, 'wait until 30'],
    ],
    'a pod that is younger than the write has had its try': [
      [0, { object: web(0), pods: needsSecret(0), wrote: t.secret('key') }, 'wait until 30'],
    ],
  });

  test.each([
    [2, 0, 0],
    [3, 1, 0],
    [3, 0, 3],
  ])('of %d failed pods of a Job with %d active, %d count against it', (count, active, expected) => {
    const { decision } = play([
      [0, { object: live(t.job('seed'), { active }), pods: failedPods(count) }, 'wait until 30'],
      [30, {}, 'is-fault'],
    ]);
    expect((decision as any).lookup.assessment.podFailures).toHaveLength(expected);
  });

  test('a failure explains the pods that the lookup examined', () => {
    const { decision } = play([
      [0, { object: web(0), pods: [crashed(0)] }, 'wait until 30'],
      [30, {}, 'is-fault'],
      [31, { answer: true, pods: [crashed(31, { restartCount: 1 })] }, 'fail'],
    ]);
    expect(decision).toMatchObject({ assessment: { podFailures: [{ restarts: 0 }] } });
  });

  test("the message names a workload's worst pod", () => {
    const message = '0 of 3 pods ready. Pod web-1: its image cannot be pulled.';
    expect(play([pulling]).decision).toMatchObject({ message });
  });
});

describe('what a wait tells the others', () => {
  const slow: Moment = [0, { object: web(0) }, 'wait until 30'];
  const healed: Moment[] = [slow, [5, { pods: PULL }, 'wait until 35'], [10, { pods: [] }, 'wait until 30']];
  test.each<[string, Moment[], number, number | undefined]>([
    ['a slow workload is starting for four graces', [slow], 1, 120],
    ['they count from its last progress', [slow, [10, { object: web(1) }, 'wait until 40']], 11, 130],
    ['a slow custom resource is starting', [[0, { object: gadget(says('Ready', 'False')) }, 'wait']], 1, 120],
    ['a PVC runs nothing, so it is not', [[0, { object: pvc() }, 'wait until 30']], 1, undefined],
    ['a workload with a fault is not', [slow, [5, { pods: PULL }, 'wait until 35']], 60, undefined],
    ['nor is one within a grace of its fault', healed, 40, undefined],
    ['after that grace it is again', healed, 41, 120],
  ])('%s', (_, moments, at, expected) => {
    expect(startingUntil(play(moments).state.grace, ms(at))).toBe(expected ? ms(expected) : 0);
  });

  test('becoming ready is progress, and being ready from the start is not', () => {
    expect(play([slow, [7, { object: web(3) }, 'ready']]).state.grace.progressedAt).toBe(ms(7));
    expect(play([[0, { object: web(3) }, 'ready']]).state.grace.progressedAt).toBe(0);
  });
});

describe('a pending PVC', () => {
  const spec = { storageClassName: 'fast' };
  const asking: Moment = [0, { object: pvc(spec) }, 'awaits-first-pod'];
  const annotated = (key: string) => pvc(spec, { annotations: { [`volume.kubernetes.io/${key}`]: 'a' } });
  rules({
    'it is ready if it awaits its first pod': [asking, [0, { answer: true }, 'ready']],
    'otherwise it is looked up every 2 seconds': [
      asking,
      [0, { answer: false }, 'wait until 2'],
      [2, {}, 'awaits-first-pod'],
    ],
    'if nothing can be read, it is ready after 5 seconds': [
      asking,
      [0, { answer: null }, 'wait until 2'],
      [6, {}, 'awaits-first-pod'],
      [6, { answer: null }, 'ready'],
    ],
    'it fails between two lookups once the grace is over': [
      asking,
      [30, { answer: false }, 'awaits-first-pod'],
      [30, { answer: false }, 'is-fault'],
      [30, { answer: true }, 'fail'],
    ],
    'without a class it must bind': [[0, { object: pvc() }, 'wait until 30']],
    'with a named volume it must bind': [[0, { object: pvc({ ...spec, volumeName: 'a' }) }, 'wait until 30']],
    'with a selected node it must bind': [[0, { object: annotated('selected-node') }, 'wait until 30']],
    'with a provisioner at work it must bind': [[0, { object: annotated('storage-provisioner') }, 'wait until 30']],
  });
});
