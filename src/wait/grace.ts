import type { Subject } from '../health/diagnosis/causes.js';
import { isPendingClaim } from '../health/diagnosis/claims.js';
import type { Trouble } from '../health/pod-trouble.js';
import { ownsPods } from '../health/rollout-pods.js';
import { builtInKindOf } from '../health/rules/built-in.js';
import { numberAt, textAt } from '../model/json.js';
import type { Progress } from './progress.js';

/** What may be wrong. Those that are not certain are faults only if the events say so. */
type Suspicion = Exclude<Trouble['kind'], 'unready'> | 'status' | 'unbound' | 'no-pods';

/** Faults that another object of the deploy may cure by coming up: a database, an operator that makes a Secret. */
const CURABLE: Suspicion[] = ['crash', 'config', 'status', 'unbound'];
const CERTAIN: Suspicion[] = ['pull', 'config', 'crash', 'status'];

/** An object that shows no fault is taken to be starting for this many graces after it last moved. */
const GRACES_TO_START = 4;
/** A Job may fail this often before it counts as crashing. */
const JOB_RETRIES = 2;

/** The kubelet waits 10 s before a restart and doubles that up to 5 min. It then acts at its next round. */
const FIRST_BACKOFF_MS = 10_000;
const LONGEST_BACKOFF_MS = 300_000;
const KUBELET_ROUND_MS = 15_000;
/** The cluster's times are cut to whole seconds. */
const CLOCK_STEP_MS = 1000;

/** Leaves out the pods that have ended, as their controller makes new ones, unless a Job does nothing but fail. */
export function withoutRetried(subject: Subject): Subject {
  const { object, troubles } = subject;
  const alive = troubles.filter(({ pod }) => textAt(pod, 'status', 'phase') !== 'Failed');
  const isIdleJob = object.kind === 'Job' && !numberAt(object, 'status', 'active');
  return isIdleJob && troubles.length - alive.length > JOB_RETRIES ? subject : { ...subject, troubles: alive };
}

function suspicionOf({ object, health, troubles }: Subject): Suspicion | undefined {
  const kind = troubles[0]?.kind;
  if (kind && kind !== 'unready' && kind !== 'creating') return kind;
  // A workload's verdict that is left from before this run says nothing of its pods now.
  if (health.state === 'failed' && !(health.gaveUp && ownsPods(object))) return 'status';
  if (kind) return kind === 'creating' ? kind : undefined;
  if (isPendingClaim(object)) return 'unbound';
  return ownsPods(object) ? 'no-pods' : undefined;
}

/** Decides when one object's fault has lasted long enough to end the wait. */
export class Grace {
  private readonly firstSeen = new Map<string, number>();
  private suspicion: Suspicion | undefined;
  private trouble: Trouble | undefined;
  private canCure = false;
  private movedAt = Date.now();
  private faultyAt = 0;
  private acquittals = 0;
  private notBefore = 0;

  constructor(
    private readonly length: number,
    private readonly progress: Progress,
  ) {}

  observe(subject: Subject): void {
    const { object, health, troubles } = subject;
    this.suspicion = suspicionOf(subject);
    this.trouble = troubles[0]?.kind === this.suspicion ? troubles[0] : undefined;
    const runsSomething = ownsPods(object) || object.kind === 'Pod' || !builtInKindOf(object);
    this.canCure = runsSomething && health.state === 'progressing';
    if (this.suspicion) this.since(this.suspicion);
    if (this.trouble?.kind === 'crash') this.since(attemptOf(this.trouble));
  }

  moved(): void {
    this.movedAt = Date.now();
    this.progress.made();
  }

  /** Until when the object may be starting, and so be what another one is waiting for. */
  startingUntil(now: number): number {
    if (this.suspicion && CERTAIN.includes(this.suspicion)) this.faultyAt = now;
    const isSound = this.canCure && now - this.faultyAt > this.length;
    return isSound ? this.movedAt + GRACES_TO_START * this.length : 0;
  }

  isOver(now: number): boolean {
    const { suspicion, progress } = this;
    if (!suspicion || this.length === 0 || now < this.notBefore) return false;
    if (now < Math.max(this.since(suspicion), progress.lastAt) + this.length) return false;
    if (CURABLE.includes(suspicion) && now < progress.startingUntil) return false;
    return now >= this.nextTry();
  }

  /** The suspicion came to nothing for now. Each further look is put off for longer. */
  acquit(now: number): void {
    this.notBefore = now + Math.min(1000 * 2 ** this.acquittals++, 15_000);
  }

  /** When the kubelet will have tried again, if its last try came before something that may have cured the fault. */
  private nextTry(): number {
    if (!this.trouble) return 0;
    const { kind, pod, termination, restarts = 0 } = this.trouble;
    if (kind === 'crash') {
      const endedAt = Date.parse(textAt(termination, 'finishedAt') ?? '') + CLOCK_STEP_MS || Infinity;
      const crashedAt = Math.min(endedAt, this.since(attemptOf(this.trouble)));
      const backoff = Math.min(FIRST_BACKOFF_MS * 2 ** Math.max(0, restarts - 1), LONGEST_BACKOFF_MS);
      return crashedAt < this.progress.lastAt ? crashedAt + backoff + KUBELET_ROUND_MS : 0;
    }
    // A delay that doubles is never longer than the pod is old.
    const writtenAt = this.progress.lastWriteFor(pod);
    const age = writtenAt - Date.parse(pod.metadata.creationTimestamp ?? '') - CLOCK_STEP_MS;
    return age > 0 ? writtenAt + Math.min(age, LONGEST_BACKOFF_MS) + KUBELET_ROUND_MS : 0;
  }

  private since(key: string): number {
    const first = this.firstSeen.get(key) ?? Date.now();
    this.firstSeen.set(key, first);
    return first;
  }
}

function attemptOf({ pod, container, restarts }: Trouble): string {
  return `${pod.metadata.name}/${container}/${restarts}`;
}
