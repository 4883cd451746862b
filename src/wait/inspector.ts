import { AWAITS_FIRST_POD, awaitsFirstPod, mayAwaitFirstPod } from '../health/diagnosis/pvc.js';
import { UNKNOWN, type AssessOptions, type Health } from '../health/health.js';
import { readRolloutFailures } from '../health/rollout-pods.js';
import type { KubeObject } from '../model/object.js';
import { explainVerdict } from './dependents/explain.js';
import { about, type DependentsFinder } from './dependents/finder.js';
import type { WaitStart } from './freshness.js';
import type { WaitContext, WaitResult } from './wait.js';

/** Undefined for an object that is not ready. One of unknown health passes. */
function passOf({ state, tentative, message }: Health): WaitResult | undefined {
  if (state === 'ready' || state === 'unknown') return { status: 'ready', message };
  return tentative ? { status: 'ready', message: UNKNOWN.message } : undefined;
}

/** Tells the health of objects as it is now, with no waiting. */
export class Inspector {
  constructor(
    private readonly context: WaitContext,
    private readonly finder: DependentsFinder,
  ) {}

  async inspect(live: KubeObject, options?: AssessOptions): Promise<WaitResult> {
    const start = { live, written: false, hasStatus: true, startedAt: Date.now() };
    if (await this.finder.isJudgedWithTarget(start)) return { status: 'ready', message: '' };
    const controller = await this.finder.controllerOf(live);
    if (!controller) return this.inspectOne(live, start, options);

    const own = controller.scalesTarget ? undefined : await this.inspectOne(live, start, options);
    if (own && own.status !== 'ready') return own;
    const result = await this.inspectOne(controller.object, start, options);
    return { ...result, message: about(controller.object, result.message) };
  }

  private async inspectOne(object: KubeObject, start: WaitStart, options?: AssessOptions): Promise<WaitResult> {
    const { assess, evidence, diagnoser } = this.context;
    const health = assess(object, options);
    const dependents = await this.finder.of(object, start);
    if (dependents) {
      const verdict = dependents.verdict(object, health, Date.now());
      const pass = passOf(verdict.isPassing ? health : verdict.health);
      return pass ?? { status: 'failed', ...(await explainVerdict(object, verdict, dependents, diagnoser)) };
    }
    const pass = passOf(health);
    if (pass) return pass;
    if (mayAwaitFirstPod(object) && (await awaitsFirstPod(evidence, object)) !== false)
      return { status: 'ready', message: AWAITS_FIRST_POD };
    const podFailures = await readRolloutFailures(evidence, object);
    return { status: 'failed', ...(await diagnoser.explain({ object, health, podFailures })) };
  }
}
