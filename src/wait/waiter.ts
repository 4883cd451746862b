import { setMaxListeners } from 'node:events';
import type { Cluster } from '../cluster/api.js';
import { awaitsFirstPod, isMeantToBindNow, isPendingClaim } from '../health/diagnosis/claims.js';
import { Diagnoser } from '../health/diagnosis/diagnoser.js';
import { Evidence } from '../health/diagnosis/evidence.js';
import type { Assess } from '../health/health.js';
import { SILENT } from '../health/rules/general.js';
import type { Resource } from '../kube/resources.js';
import { UserError } from '../model/errors.js';
import type { Emit } from '../model/events.js';
import type { KubeObject } from '../model/object.js';
import type { Redactor } from '../model/redactor.js';
import type { Settings } from '../model/settings.js';
import { DeletionWait } from './deletion-wait.js';
import { hasStatus, staysAtZero } from './freshness.js';
import { ObjectFeeds } from './object-feed.js';
import { PodFeed } from './pod-feed.js';
import { Progress } from './progress.js';
import { AWAITS_FIRST_POD, explanationOf, ReadinessWait, readTroubles } from './readiness-wait.js';
import type { WaitResult, Wait, WaitContext } from './wait.js';

export type { WaitResult };

interface WaiterOptions {
  cluster: Cluster;
  assess: Assess;
  settings: Pick<Settings, 'failureGrace' | 'podLogs'>;
  redactor: Redactor;
  signal: AbortSignal;
  emit: Emit;
}

/** Readiness is heard at once, by watch. The tick is for what depends on time and on other objects. */
const TICK_MS = 250;

/** Waits for the objects of one run to become ready or to go, and says why when they do not. */
export class Waiter {
  private readonly cluster: Cluster;
  private readonly context: WaitContext;
  private readonly closer = new AbortController();
  private readonly signal: AbortSignal;
  private readonly waits = new Set<Wait>();
  private ticker: NodeJS.Timeout | undefined;

  constructor({ cluster, assess, settings, redactor, signal, emit }: WaiterOptions) {
    this.cluster = cluster;
    this.signal = AbortSignal.any([signal, this.closer.signal]);
    setMaxListeners(0, this.signal);
    this.signal.addEventListener('abort', () => this.waits.forEach((wait) => wait.abort(this.signal.reason)), {
      once: true,
    });
    const evidence = new Evidence(cluster, this.signal, (message) => emit({ type: 'warning', message }));
    this.context = {
      assess,
      evidence,
      diagnoser: new Diagnoser(evidence, redactor, settings.podLogs),
      feeds: new ObjectFeeds(cluster, this.signal),
      progress: new Progress(),
      redactor,
      failureGrace: settings.failureGrace,
      emit,
    };
  }

  /** To be awaited before the object is written, so that no later change is missed. */
  async prepare(resource: Resource, desired: KubeObject): Promise<void> {
    this.signal.throwIfAborted();
    this.context.progress.noteWrite(desired);
    const { state } = this.context.assess(desired);
    if (state === 'ready' || (state === 'unknown' && !hasStatus(resource))) return;
    const feed = this.context.feeds.feedOf(resource, desired);
    await feed.started;
    feed.expect(desired.metadata.name);
  }

  /** `live` is the reply to the write or, for an unchanged object, what the plan read. A timeout of 0 is no limit. */
  async ready(
    resource: Resource,
    live: KubeObject,
    { timeout, written, before }: { timeout: number; written: boolean; before?: KubeObject },
  ): Promise<WaitResult> {
    const outset = { resource, live, written, before };
    if (staysAtZero(outset) && this.context.assess(before ?? live).state === 'ready') {
      return { status: 'ready', message: '', object: live };
    }
    return this.run(new ReadinessWait(this.context, outset), timeout);
  }

  /** For an object that is terminating. It is done when it is gone, or another has its name. */
  gone(resource: Resource, live: KubeObject, { timeout }: { timeout: number }): Promise<WaitResult> {
    return this.run(new DeletionWait(this.context, resource, live), timeout);
  }

  /** One look, with no waiting. */
  async inspect(_resource: Resource, object: KubeObject): Promise<WaitResult> {
    const { assess, evidence, redactor } = this.context;
    const health = assess(object);
    if (health.state === 'ready' || health.state === 'unknown') {
      return { status: 'ready', message: redactor.clean(health.message), object };
    }
    if (health.tentative) return { status: 'ready', message: SILENT.message, object };
    if (isPendingClaim(object) && !isMeantToBindNow(object) && (await awaitsFirstPod(evidence, object)) !== false) {
      return { status: 'ready', message: AWAITS_FIRST_POD, object };
    }
    const troubles = await readTroubles(this.context, object);
    const { message, diagnosis } = await explanationOf(this.context, { object, health, troubles });
    this.signal.throwIfAborted();
    return { status: 'failed', message: redactor.clean(message), object, diagnosis };
  }

  /** Called on each write: the grace of a fault counts from the deploy's last progress. */
  progressed(): void {
    this.context.progress.made();
  }

  close(): void {
    this.closer.abort(new UserError('The run ended before this wait did.'));
  }

  private async run(wait: Wait, timeout: number): Promise<WaitResult> {
    this.signal.throwIfAborted();
    this.waits.add(wait);
    this.ticker ??= setInterval(() => this.tick(), TICK_MS);
    try {
      wait.start(timeout);
      return await wait.verdict;
    } finally {
      this.waits.delete(wait);
      if (this.waits.size === 0) this.ticker = void clearInterval(this.ticker);
    }
  }

  private tick(): void {
    const now = Date.now();
    const waits = [...this.waits].filter((wait) => wait instanceof ReadinessWait);
    this.context.feeds.refreshStrays();
    this.startPodFeeds(waits, now);
    for (const wait of waits) wait.refresh(now);
    this.context.progress.startingUntil = waits.reduce(
      (last, { grace }) => Math.max(last, grace.startingUntil(now)),
      0,
    );
    for (const wait of waits) wait.failIfHopeless(now);
  }

  private startPodFeeds(waits: ReadinessWait[], now: number): void {
    const due = new Map<KubeObject, ReadinessWait>();
    for (const wait of waits) {
      const workload = wait.needsPods(now);
      if (workload) due.set(workload, wait);
    }
    for (const [workload, feed] of PodFeed.startFor(this.cluster, this.context.evidence, [...due.keys()])) {
      due.get(workload)?.watchPods(feed);
    }
  }
}
