import type { Assessment } from '../health/diagnosis/causes.js';
import type { Health } from '../health/health.js';
import { hasFault } from '../health/owned/owned-health.js';
import type { Dependents, Verdict } from './dependents/dependents.js';
import { explainVerdict } from './dependents/explain.js';
import { CURRENT_MS } from './dependents/finder.js';
import type { WaitStart } from './freshness.js';
import { ReadinessWait } from './readiness-wait.js';
import type { WaitContext, WaitResult } from './wait.js';

/** The pause between two reads of the dependents grows with the wait, between these bounds. */
const POLL_MS = { found: { least: 500, most: 3000 }, none: { least: 2000, most: 10_000 } };
const POLLS_PER_DOUBLING = 10;
/** A controller that aborts a release removes its pods, so one that had a fault this long ago still explains it. */
const FAULT_REMEMBERED_MS = 60_000;

/** The wait for a custom resource. It watches the resource, and polls the other objects on which its health rests. */
export class CustomResourceWait extends ReadinessWait {
  private verdict: Verdict;
  private lastFault?: { culprit: Assessment; at: number };
  /** What the resource's own status last said, whether it has moved since the start, and since when that is so. */
  private own: { state: Health['state']; hasMoved: boolean; since: number };
  private lastRead: { since: number; endedAt: number };
  private isReading = false;

  constructor(
    context: WaitContext,
    start: WaitStart,
    private readonly dependents: Dependents,
  ) {
    super(context, start);
    const health = context.assess(start.live);
    this.verdict = { health };
    this.own = { state: health.state, hasMoved: false, since: 0 };
    this.lastRead = { since: 0, endedAt: Date.now() };
  }

  get isPaused(): boolean {
    return this.verdict.health.paused === true;
  }

  override reviewIfDue(now: number): void {
    super.reviewIfDue(now);
    const { least, most } = this.dependents.exist ? POLL_MS.found : POLL_MS.none;
    const pause = Math.min(Math.max(least, (now - this.state.start.startedAt) / POLLS_PER_DOUBLING), most);
    if (now >= this.lastRead.endedAt + pause) this.read(now - pause);
  }

  protected override assess(): Assessment {
    const { object } = this;
    const [own, now] = [this.context.assess(object), Date.now()];
    const hasMoved = object.metadata.resourceVersion !== this.state.start.live.metadata.resourceVersion;
    if (own.state !== this.own.state || hasMoved !== this.own.hasMoved)
      this.own = { state: own.state, hasMoved, since: now };
    this.verdict = this.dependents.verdict(object, own, now);
    const { health, culprit, mayBeFixed } = this.verdict;
    if (culprit && hasFault(culprit, now)) this.lastFault = { culprit, at: now };
    if (mayBeFixed) return { object, health: { ...health, state: 'progressing' }, podFailures: [] };
    return { object, health, podFailures: culprit?.podFailures ?? [] };
  }

  /** A status may be good before the pods are, so they are read again after it has changed. */
  protected override mayEnd(): boolean {
    const now = Date.now();
    if (this.lastRead.since >= this.own.since && now - this.lastRead.endedAt <= CURRENT_MS) return true;
    this.read(now - CURRENT_MS);
    return false;
  }

  protected override isFault(assessment: Assessment): Promise<boolean> {
    const { culprit, mayBeFixed } = this.verdict;
    return super.isFault(culprit && !mayBeFixed && this.own.state !== 'failed' ? culprit : assessment);
  }

  protected override explain(): Promise<Omit<WaitResult, 'status'>> {
    const { object, verdict, lastFault, dependents, context } = this;
    // While a hold lasts, the state has its reason in place of the good status.
    const { health } = verdict.culprit ? verdict : this.state.assessment;
    const hasLostPods = health.state === 'failed' && !verdict.culprit?.podFailures.length;
    const isRecent = lastFault !== undefined && Date.now() - lastFault.at < FAULT_REMEMBERED_MS;
    const found = hasLostPods && isRecent ? { culprit: lastFault.culprit, arePodsGone: true } : verdict;
    return explainVerdict(object, { ...found, health }, dependents, context.diagnoser);
  }

  private read(notBefore: number): void {
    if (this.isReading || this.isOver) return;
    this.isReading = true;
    const since = Math.max(notBefore, this.own.since);
    const review = (): void => {
      this.isReading = false;
      this.lastRead = { since, endedAt: Date.now() };
      this.review();
    };
    this.dependents
      .read(this.object, since)
      .then(review, review)
      .catch((error: unknown) => this.abort(error));
  }
}
