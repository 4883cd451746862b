import { describe, expect, test } from '@jest/globals';
import { loadHealthRules } from '../../src/health/assess.js';
import type { Health } from '../../src/health/health.js';
import { controllerLists, prefetchControllers, ReleaseControllers } from '../../src/health/progressive/controllers.js';
import { compareTemplates } from '../../src/health/progressive/flagger-primary.js';
import { flaggerVerdict, trackCanary, type Release } from '../../src/health/progressive/flagger-verdict.js';
import { idOf } from '../../src/model/object.js';
import { RolloutUpdate } from '../../src/wait/dependents/argo-update.js';
import { deployment, object } from '../support/objects.js';

const assess = await loadHealthRules([]);
const wordFor = ({ state, paused }: Health) => (paused ? 'paused' : state);

describe('a Rollout', () => {
  const rollout = (spec: object, status: object, metadata = {}) =>
    object('argoproj.io/v1alpha1', 'Rollout', 'web', {
      ...{ metadata: { generation: 2, ...metadata }, spec },
      status: { observedGeneration: '2', currentPodHash: 'new', stableRS: 'old', ...status },
    });
  const steps = (...steps: object[]) => ({ strategy: { canary: { steps } } });
  const blueGreen = (blueGreen: object) => ({ strategy: { blueGreen } });
  const pausedFor = (reason: string) => ({ phase: 'Paused', currentStepIndex: 0, pauseConditions: [{ reason }] });
  const condition = (type: string, status: string, reason: string) => ({ conditions: [{ type, status, reason }] });

  test.each<[string, object, object, string]>([
    ['that is healthy', {}, { phase: 'Healthy' }, 'ready'],
    ['whose status is of an earlier generation', {}, { phase: 'Healthy', observedGeneration: '1' }, 'progressing'],
    ['in a pause of 0 seconds', steps({ pause: { duration: 0 } }), pausedFor('CanaryPauseStep'), 'progressing'],
    ['in a pause without an end', steps({ pause: {} }), pausedFor('CanaryPauseStep'), 'paused'],
    [
      'that a person has just promoted',
      steps({ pause: {} }),
      { phase: 'Paused', controllerPause: true },
      'progressing',
    ],
    ['that switches after a time', blueGreen({ autoPromotionSeconds: 30 }), pausedFor('BlueGreenPause'), 'progressing'],
    [
      'that a person must switch',
      blueGreen({ autoPromotionEnabled: false, autoPromotionSeconds: 30 }),
      pausedFor('BlueGreenPause'),
      'paused',
    ],
    [
      'that a person must switch later',
      blueGreen({ autoPromotionEnabled: false }),
      { phase: 'Progressing' },
      'progressing',
    ],
    ['whose analysis was inconclusive', steps({ analysis: {} }), pausedFor('InconclusiveAnalysisRun'), 'paused'],
    ['that its spec pauses', { paused: true }, { phase: 'Paused' }, 'paused'],
    ['that is aborted and paused', { paused: true }, { abort: true }, 'failed'],
    ['past its deadline', {}, condition('Progressing', 'False', 'ProgressDeadlineExceeded'), 'failed'],
    ['with an invalid spec', {}, { phase: 'Healthy', ...condition('InvalidSpec', 'True', 'InvalidSpec') }, 'failed'],
    [
      'with no phase, before its last step',
      {},
      { replicas: 1, updatedReplicas: 1, availableReplicas: 1 },
      'progressing',
    ],
    [
      'with no phase, promoted',
      {},
      { replicas: 1, updatedReplicas: 1, availableReplicas: 1, stableRS: 'new' },
      'ready',
    ],
  ])('%s', (_, spec, status, expected) => {
    expect(wordFor(assess(rollout(spec, status)))).toBe(expected);
  });

  test('that scales up after its promotion is still available', () => {
    const states = [9, 2].map((availableReplicas) => {
      const scaling = rollout({ replicas: 10 }, { phase: 'Progressing', stableRS: 'new', availableReplicas });
      return assess(scaling, { isRolledOut: true }).state;
    });
    expect(states).toEqual(['ready', 'progressing']);
  });

  test('is not believed at once if it keeps the hash of the template that was replaced', () => {
    const [before, live] = ['1', '2'].map((image) => rollout({ template: { image } }, { phase: 'Healthy' }));
    const pods: any = { verdict: (_: unknown, health: Health) => ({ health }) };
    const update = new RolloutUpdate(
      pods,
      {} as any,
      { before, live, written: true, hasStatus: true, startedAt: 0 },
      live,
    );
    const stateAt = (now: number, seen = live) => update.verdict(seen, assess(seen), now).health.state;
    const moved = rollout({}, { phase: 'Healthy', currentPodHash: 'newer' });
    expect([stateAt(100), stateAt(100, moved), stateAt(6000)]).toEqual(['progressing', 'ready', 'ready']);
  });
});

describe("a Canary's phase", () => {
  const [MINUTE, START] = [60_000, Date.parse('2030-01-01T12:00:00Z')];
  /** Such as `Failed b a`: the phase, and the applied and the promoted hash. It was entered an hour before the run. */
  const canary = (text: string) => {
    const [phase, lastAppliedSpec = 'a', lastPromotedSpec = 'a'] = text.split(' ');
    const conditions = [{ type: 'Promoted', lastUpdateTime: '2030-01-01T11:00:00Z' }];
    return object('flagger.app/v1beta1', 'Canary', 'web', {
      status: { phase, lastAppliedSpec, lastPromotedSpec, conditions },
    });
  };
  const UNCHANGED: Release = {
    template: 'same',
    configs: 'same',
    changedInRun: 'no',
    changedAt: 0,
    primaryChangedAt: 0,
  };
  const CHANGED = { template: 'other', changedInRun: 'yes' } as const;
  const UNREAD = { template: 'unknown' } as const;

  test.each<[string, string[], Partial<Release>, string, string]>([
    ['missing, after a change', [''], CHANGED, 'progressing', 'unknown'],
    ['Succeeded, unchanged', ['Succeeded'], {}, 'ready', 'ready'],
    [
      'Succeeded, unchanged, and the primary cannot be read',
      ['Succeeded'],
      { ...UNREAD, changedAt: START },
      'ready',
      'ready',
    ],
    ['Succeeded before the change', ['Succeeded'], CHANGED, 'progressing', 'progressing'],
    ['Initialized before the change', ['Initialized'], { ...CHANGED, ...UNREAD }, 'progressing', 'progressing'],
    [
      'Succeeded before the change of an earlier run',
      ['Succeeded'],
      { template: 'other', changedAt: START },
      'progressing',
      'progressing',
    ],
    [
      'Succeeded, and the primary differs in what may be a rewrite',
      ['Succeeded'],
      { template: 'similar', changedAt: START },
      'progressing',
      'ready',
    ],
    [
      'Succeeded after an analysis',
      ['Succeeded', 'Progressing b', 'Succeeded b b'],
      { ...CHANGED, ...UNREAD },
      'ready',
      'ready',
    ],
    ['Succeeded for a new hash', ['Succeeded', 'Succeeded b b'], { ...CHANGED, ...UNREAD }, 'ready', 'ready'],
    ['Succeeded for an earlier change', ['Finalising b', 'Succeeded b b'], CHANGED, 'progressing', 'progressing'],
    [
      'Succeeded, and the primary was edited since',
      ['Succeeded'],
      { template: 'other', primaryChangedAt: START },
      'failed',
      'failed',
    ],
    ['Succeeded, and admission rewrote the copy', ['Succeeded'], { template: 'other' }, 'ready', 'ready'],
    ['Initialized from an earlier version', ['Initializing', 'Initialized'], CHANGED, 'failed', 'failed'],
    ['Failed, unchanged', ['Failed b'], { template: 'other' }, 'failed', 'failed'],
    ['Failed, and only the hash has been taken up', ['Failed b', 'Failed c'], CHANGED, 'progressing', 'failed'],
    ['Failed after a second analysis', ['Failed b', 'Progressing c', 'Failed c'], CHANGED, 'failed', 'failed'],
    ['Failed, and back at the promoted hash', ['Failed b', 'Failed a'], { ...CHANGED, ...UNREAD }, 'ready', 'ready'],
    ['Failed for its configuration', ['Failed a'], { configs: 'other' }, 'failed', 'failed'],
    ['WaitingPromotion before the change', ['WaitingPromotion b'], CHANGED, 'progressing', 'progressing'],
    ['WaitingPromotion, unchanged', ['WaitingPromotion b'], { template: 'other' }, 'paused', 'paused'],
  ])('%s', (_, phases, release, atOnce, later) => {
    const seen = phases.map(canary);
    const history = seen.reduce(trackCanary, {
      startedAt: START,
      first: seen[0],
      sawAnalysis: false,
      sawOtherPhase: false,
    });
    const wordAt = (now: number) => wordFor(flaggerVerdict(seen.at(-1), { ...UNCHANGED, ...release }, history, now));
    expect([wordAt(START), wordAt(START + 3 * MINUTE)]).toEqual([atOnce, later]);
  });

  test('that has just become Succeeded says nothing of a change that came during the promotion', () => {
    const [first, startedAt] = [canary('Succeeded'), Date.parse('2030-01-01T11:00:10Z')];
    const release = { ...UNCHANGED, template: 'other', changedAt: startedAt - MINUTE } as const;
    const history = { startedAt, first, sawAnalysis: false, sawOtherPhase: false };
    expect(flaggerVerdict(first, release, history, startedAt).state).toBe('progressing');
  });
});

test("a primary is compared with its target without Flagger's renames", () => {
  const using = (name: string, image = 'app:1', more = {}) =>
    deployment(name, { image, container: { envFrom: [{ secretRef: { name } }], ...more } });
  const primaries = [
    using('web-primary'),
    using('web-primary', 'app:1', { args: ['-v'] }),
    using('web-primary', 'app:2'),
    undefined,
  ];
  primaries[0].spec.template.metadata.annotations = { 'flagger-id': '7' };
  expect(primaries.map((primary) => compareTemplates(using('web'), primary))).toEqual([
    'same',
    'similar',
    'other',
    'unknown',
  ]);
});

test.each([
  [[], 0],
  [['Canary', 'Rollout'], 2],
])('a cluster that serves %j is asked %i times for the workloads of a namespace', async (kinds: string[], expected) => {
  let lists = 0;
  const cluster: any = {
    discover: () =>
      Promise.resolve({ find: (_: string, kind: string) => (kinds.includes(kind) ? { kind } : undefined) }),
    list: () => Promise.resolve({ items: [], resourceVersion: String(++lists) }),
  };
  const [list, ids] = [controllerLists(cluster), ['a', 'b', 'c'].map((name) => idOf(deployment(name)))];
  prefetchControllers(list, ids);
  const controllers = new ReleaseControllers(list);
  await Promise.all(ids.map((id) => controllers.of(id)));
  expect(lists).toBe(expected);
});
