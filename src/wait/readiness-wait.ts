import { causeOf, type Subject } from '../health/diagnosis/causes.js';
import { awaitsFirstPod, isMeantToBindNow, isPendingClaim } from '../health/diagnosis/claims.js';
import { sentence, UNOBSERVED, type Health } from '../health/health.js';
import { containerNamed, troublesOf, type Trouble } from '../health/pod-trouble.js';
import { ownsPods, rolloutPodsOf, type Surroundings } from '../health/rollout-pods.js';
import { builtInKindOf } from '../health/rules/built-in.js';
import { SILENT } from '../health/rules/general.js';
import { at } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import {
  gaveUpEarlier,
  hasProbe,
  isAboutOldSpec,
  isReadyUnproven,
  LONG_MOMENT_MS,
  MOMENT_MS,
  silenceToAllow,
  type Outset,
} from './freshness.js';
import { Grace, withoutRetried } from './grace.js';
import { readRolloutPods, type PodFeed } from './pod-feed.js';
import { Wait, type WaitResult, type WaitContext } from './wait.js';

/** Rollouts that are quicker than this never read their pods. */
const PODS_AFTER_MS = 750;
/** A container without a readiness probe is ready for an instant between any two crashes. */
const PROOF_MS = 3000;
const CLAIM_REVIEW_MS = 2000;

export const AWAITS_FIRST_POD = 'The claim awaits its first pod, and is bound only then.';

/** The troubles of an object's pods, by one look. */
export async function readTroubles({ evidence }: WaitContext, object: KubeObject): Promise<Trouble[]> {
  if (builtInKindOf(object) === 'Pod') return troublesOf([object]);
  return ownsPods(object) ? troublesOf(await readRolloutPods(evidence, object)) : [];
}

export async function explanationOf(context: WaitContext, subject: Subject): Promise<Omit<WaitResult, 'status'>> {
  const [{ message }, diagnosis] = await Promise.all([
    causeOf(context.evidence, subject),
    context.diagnoser.diagnose(subject),
  ]);
  return { message, diagnosis };
}

export class ReadinessWait extends Wait {
  readonly grace: Grace;
  private readonly startedAt = Date.now();
  private readonly silentUntil: number;
  private readonly tentativeUntil: number;
  private readonly messages = new Set<string>();
  private health: Health = UNOBSERVED;
  private troubles: Trouble[] = [];
  private pods: PodFeed | undefined;
  private surroundings: Surroundings | undefined;
  /** When to decide again, though nothing may have changed. */
  private reviewAt = Infinity;
  private readySince: number | undefined;
  private crashedUnprobed = false;
  private sawUnready = false;
  private isLookingUp = false;

  constructor(
    context: WaitContext,
    private readonly outset: Outset,
  ) {
    super(context, outset.resource, outset.live);
    this.silentUntil = this.startedAt + silenceToAllow(outset, MOMENT_MS);
    this.tentativeUntil = this.startedAt + silenceToAllow(outset, LONG_MOMENT_MS);
    this.grace = new Grace(context.failureGrace, context.progress);
  }

  /** The workload, once it has taken long enough for its pods to be worth watching. */
  needsPods(now: number): KubeObject | undefined {
    const isDue = !this.isOver && !this.pods && now >= this.startedAt + PODS_AFTER_MS;
    return isDue && ownsPods(this.object) ? this.object : undefined;
  }

  watchPods(feed: PodFeed): void {
    this.pods = feed;
    this.atEnd(() => feed.release());
  }

  /** Takes in what its pods, or the passing of time, have changed. */
  refresh(now: number): void {
    if (!this.isOver && (now >= this.reviewAt || this.pods?.current() !== this.surroundings)) this.update();
  }

  failIfHopeless(now: number): void {
    if (this.isOver || !this.grace.isOver(now)) return;
    this.lookUp(async () => {
      const subject = withoutRetried(this.subject());
      const { isFault } = await causeOf(this.context.evidence, subject);
      if (!isFault) return this.grace.acquit(Date.now());
      if (!this.grace.isOver(Date.now())) return;
      this.end(async () => ({ status: 'failed', ...(await explanationOf(this.context, subject)) }));
    });
  }

  vanish(): void {
    this.end(async () => {
      if (builtInKindOf(this.object) !== 'Job')
        return { status: 'failed', message: 'It was deleted before it was ready.' };
      // Its events outlive a Job that is removed as soon as it ends.
      const events = (await this.context.evidence.eventsOf(this.object)) ?? [];
      if (events.some(({ reason }) => reason === 'Completed')) return { status: 'ready', message: '' };
      const diagnosis = await this.context.diagnoser.diagnose(this.subject());
      return { status: 'failed', message: 'The Job was deleted before it was seen to complete.', diagnosis };
    });
  }

  protected update(): void {
    const health = (this.health = this.context.assess(this.object));
    this.reviewAt = Infinity;
    this.readPods();
    this.sawUnready ||= health.state !== 'ready' && health !== UNOBSERVED;
    if (health.state !== 'ready') this.readySince = undefined;
    if (health.final || (health.gaveUp && !gaveUpEarlier(this.outset, health))) {
      return this.end(async () => ({ status: 'failed', ...(await this.explain()) }));
    }
    this.grace.observe(withoutRetried(this.subject()));
    if (health.state === 'ready' || health.state === 'unknown' || health.tentative) return this.passWhenSure(health);
    if (ownsPods(this.object) && health.state === 'progressing' && !this.messages.has(health.message)) {
      // Each count is news only once, or a pod that keeps restarting would look like progress.
      if (this.messages.size > 0) this.grace.moved();
      this.messages.add(health.message);
    }
    const [trouble] = ownsPods(this.object) ? this.troubles : [];
    this.say(
      trouble ? `${health.message} ${sentence(`Pod ${trouble.pod.metadata.name}`, trouble.brief)}` : health.message,
    );
    if (isPendingClaim(this.object)) this.passIfAwaitingFirstPod();
  }

  protected async explain(): Promise<Omit<WaitResult, 'status'>> {
    // The watch of a Job's pods may lag behind its end, or be all that is left of them.
    const isKnown = this.surroundings && !this.health.final;
    const fresh = isKnown ? [] : await readTroubles(this.context, this.object);
    const subject = { ...this.subject(), ...(fresh.length > 0 && { troubles: fresh }) };
    return explanationOf(this.context, subject);
  }

  private subject(): Subject {
    return { object: this.object, health: this.health, troubles: this.troubles };
  }

  private readPods(): void {
    this.surroundings = this.pods?.current();
    if (this.surroundings) this.troubles = troublesOf(rolloutPodsOf(this.object, this.surroundings));
    else if (builtInKindOf(this.object) === 'Pod') this.troubles = troublesOf([this.object]);
    this.crashedUnprobed ||= this.troubles.some(({ kind, pod, container }) => {
      const isServer = at(pod, 'spec', 'restartPolicy') === 'Always';
      return kind === 'crash' && isServer && !hasProbe(containerNamed(pod, container));
    });
  }

  /** Until when good news, or none, is not yet to be believed, and why. */
  private doubtAbout(health: Health): [until: number, why: string] {
    if (health.tentative) return [this.tentativeUntil, health.message];
    if (health.state === 'unknown') return [this.silentUntil, 'Its controller has not reported on it yet.'];
    if (isAboutOldSpec(this.outset, this.object, health)) return [this.startedAt + MOMENT_MS, UNOBSERVED.message];
    this.readySince ??= Date.now();
    const needsProof = this.crashedUnprobed || (this.sawUnready && isReadyUnproven(this.object));
    return [needsProof ? this.readySince + PROOF_MS : 0, 'It has no readiness probe, so it must stay up for a moment.'];
  }

  private passWhenSure(health: Health): void {
    const [until, why] = this.doubtAbout(health);
    if (Date.now() < until) {
      this.reviewAt = until;
      this.health = { state: 'unknown', message: why };
      return this.say(why);
    }
    if (health.state === 'ready' && this.object !== this.outset.live) this.context.progress.made();
    this.end(() => ({ status: 'ready', message: (health.tentative ? SILENT : health).message }));
  }

  private passIfAwaitingFirstPod(): void {
    if (isMeantToBindNow(this.object)) return;
    this.reviewAt = Date.now() + CLAIM_REVIEW_MS;
    this.lookUp(async () => {
      // With nothing to read, a claim that no provisioner has taken up after a moment is taken to be waiting.
      const awaits = await awaitsFirstPod(this.context.evidence, this.object);
      if (awaits ?? Date.now() > this.startedAt + MOMENT_MS)
        this.end(() => ({ status: 'ready', message: AWAITS_FIRST_POD }));
    });
  }

  private lookUp(work: () => Promise<void>): void {
    if (this.isLookingUp) return;
    this.isLookingUp = true;
    work().then(
      () => (this.isLookingUp = false),
      (error: unknown) => this.abort(error),
    );
  }
}
