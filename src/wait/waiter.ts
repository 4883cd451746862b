import { setMaxListeners } from 'node:events';
import type { Cluster } from '../cluster/api.js';
import { Diagnoser } from '../health/diagnosis/diagnoser.js';
import { Evidence } from '../health/diagnosis/evidence.js';
import { AWAITS_FIRST_POD, awaitsFirstPod, mayAwaitFirstPod } from '../health/diagnosis/pvc.js';
import { UNKNOWN, type Assess, type AssessOptions } from '../health/health.js';
import { readRolloutFailures } from '../health/rollout-pods.js';
import type { Resource } from '../kube/kinds.js';
import { UserError } from '../model/errors.js';
import type { Emit } from '../model/events.js';
import { idOf, keyOf, type KubeObject } from '../model/object.js';
import type { Redactor } from '../model/redactor.js';
import type { Settings } from '../model/settings.js';
import { staysAtZero } from './freshness.js';
import { isStarting } from './grace.js';
import { sharedWatches } from './object-watch.js';
import { startPodInformers } from './pod-informer.js';
import { Producers } from './producers.js';
import { ReadinessWait } from './readiness-wait.js';
import { DeletionWait, type Wait, type WaitContext, type WaitResult } from './wait.js';

interface WaiterOptions {
  cluster: Cluster;
  assess: Assess;
  settings: Pick<Settings, 'failureGrace' | 'podLogs'>;
  redactor: Redactor;
  signal: AbortSignal;
  emit: Emit;
}

export interface ReadyOptions extends AssessOptions {
  /** With 0 there is no limit. */
  timeout: number;
  written: boolean;
  before?: KubeObject;
}

/** A watch reports readiness at once. The tick is for decisions that depend on time, on pods and on other objects. */
const TICK_MS = 250;

function hasStatus({ subresources }: Resource): boolean {
  return subresources.includes('status');
}

/** Waits for the objects of one run to become ready or to go, and says why when they do not. */
export class Waiter {
  private readonly cluster: Cluster;
  private readonly context: WaitContext;
  private readonly closer = new AbortController();
  private readonly signal: AbortSignal;
  private readonly waits = new Set<Wait>();
  private ticker: NodeJS.Timeout | undefined;

  constructor({ cluster, assess, settings, redactor, signal, emit }: WaiterOptions) {
    const { failureGrace, podLogs } = settings;
    this.cluster = cluster;
    this.signal = AbortSignal.any([signal, this.closer.signal]);
    setMaxListeners(0, this.signal);
    this.signal.addEventListener('abort', () => this.waits.forEach((wait) => wait.abort(this.signal.reason)));
    const evidence = new Evidence(cluster, this.signal, (message) => emit({ type: 'warning', message }));
    const diagnoser = new Diagnoser(evidence, redactor, podLogs);
    const watchOf = sharedWatches(cluster, this.signal);
    const deploy = { progressedAt: 0, isStarting: false, writtenAt: new Map<string, number>() };
    const producers = new Producers(evidence, assess);
    this.context = { assess, evidence, diagnoser, watchOf, producers, deploy, failureGrace, redactor, emit };
  }

  /** To be awaited before the object is written, so that no later change is missed. */
  async prepare(resource: Resource, desired: KubeObject): Promise<void> {
    this.signal.throwIfAborted();
    this.context.deploy.writtenAt.set(keyOf(idOf(desired)), Date.now());
    if (hasStatus(resource)) this.context.producers.add(resource, desired);
    const { state } = this.context.assess(desired);
    if (state === 'ready' || (state === 'unknown' && !hasStatus(resource))) return;
    const watch = this.context.watchOf(resource, desired);
    await watch.started;
    watch.expect(desired.metadata.name);
  }

  /** `live` is the reply to the write or, for an unchanged object, what the plan read. */
  async ready(
    resource: Resource,
    live: KubeObject,
    { timeout, written, before, isRolledOut }: ReadyOptions,
  ): Promise<WaitResult> {
    if (before && staysAtZero(before, live) && this.context.assess(before).state === 'ready') {
      return { status: 'ready', message: '', object: live };
    }
    if (hasStatus(resource)) this.context.producers.add(resource, live);
    const start = { live, written, before, hasStatus: hasStatus(resource), startedAt: Date.now() };
    const assess: Assess = (object) => this.context.assess(object, { isRolledOut });
    return this.run(new ReadinessWait({ ...this.context, assess }, start), resource, timeout);
  }

  /** For an object that is terminating. It is done when it is gone, or another has its name. */
  gone(resource: Resource, live: KubeObject, { timeout }: { timeout: number }): Promise<WaitResult> {
    return this.run(new DeletionWait(this.context, live), resource, timeout);
  }

  /** The object's health as it is now, with no waiting. */
  async inspect(object: KubeObject, options?: AssessOptions): Promise<WaitResult> {
    const { assess, evidence, diagnoser, redactor } = this.context;
    const health = assess(object, options);
    if (health.state === 'ready' || health.state === 'unknown') {
      return { status: 'ready', message: redactor.clean(health.message), object };
    }
    if (health.tentative) return { status: 'ready', message: UNKNOWN.message, object };
    if (mayAwaitFirstPod(object) && (await awaitsFirstPod(evidence, object)) !== false) {
      return { status: 'ready', message: AWAITS_FIRST_POD, object };
    }
    const podFailures = await readRolloutFailures(evidence, object);
    const { message, diagnosis } = await diagnoser.explain({ object, health, podFailures });
    this.signal.throwIfAborted();
    return { status: 'failed', message: redactor.clean(message), object, diagnosis };
  }

  /** Called on each write: the grace of a fault counts from the deploy's last progress. */
  progressed(): void {
    this.context.deploy.progressedAt = Date.now();
  }

  close(): void {
    this.closer.abort(new UserError('The run ended before this wait did.'));
  }

  private async run(wait: Wait, resource: Resource, timeout: number): Promise<WaitResult> {
    this.signal.throwIfAborted();
    this.waits.add(wait);
    this.ticker ??= setInterval(() => this.tick(), TICK_MS);
    try {
      return await wait.run(resource, timeout);
    } finally {
      this.waits.delete(wait);
      if (this.waits.size === 0) this.ticker = void clearInterval(this.ticker);
    }
  }

  private tick(): void {
    const now = Date.now();
    const waits = [...this.waits].filter((wait) => wait instanceof ReadinessWait);
    const { evidence, deploy } = this.context;
    const requests = waits.flatMap((wait) => wait.needsPods(now) ?? []);
    startPodInformers(this.cluster, evidence, requests);
    for (const wait of waits) wait.reviewIfPodsChanged();
    deploy.isStarting = waits.some(({ state }) => isStarting(state.grace, now));
    for (const wait of waits) wait.reviewIfDue(now);
  }
}
