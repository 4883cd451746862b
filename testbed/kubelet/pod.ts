import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { ApiError } from '../../src/kube/errors.js';
import type { Client, Ref } from '../client.js';
import { Missing, mountVolumes } from './configuration.js';
import { now, SimulatedContainer } from './container.js';
import { delayOf } from './script.js';
import { podStatusOf } from './status.js';
import type { Condition, Container, Pod } from './types.js';

const MANAGER = 'kubelet';

/** One pod on the simulated node. Its writes go out one at a time, in order. */
export class SimulatedPod {
  readonly containers: SimulatedContainer[];
  private readonly life = new AbortController();
  private readonly startTime = now();
  private readonly events = new Map<string, Ref & { count: number }>();
  private writes: Promise<unknown> = Promise.resolve();
  private reportQueued = false;
  private conditions: Condition[] = [];
  private finalPhase: string | undefined;

  constructor(
    readonly client: Client,
    readonly object: Pod,
  ) {
    const { initContainers = [], containers } = object.spec;
    this.containers = [
      ...initContainers.map((spec) => new SimulatedContainer(this, spec as Container, true)),
      ...containers.map((spec) => new SimulatedContainer(this, spec as Container, false)),
    ];
  }

  start(): void {
    this.run().catch((error: unknown) => {
      if (!this.life.signal.aborted) console.error(`pod ${this.object.metadata.name}:`, error);
    });
  }

  /** Stops simulating, and leaves the object as it is. */
  abandon(): void {
    this.life.abort();
  }

  /** Stops the containers of a pod that is being deleted, and then removes it. */
  async remove(): Promise<void> {
    if (this.life.signal.aborted) return;
    this.abandon();
    await sleep(delayOf(this.object.metadata.annotations?.['testbed/stop-after']), undefined, { ref: false });
    const served = this.object.spec.restartPolicy === 'Always';
    if (!this.finalPhase) this.finish(served ? 'Succeeded' : 'Failed', served ? 0 : 143);
    const options = { gracePeriodSeconds: 0, preconditions: { uid: this.object.metadata.uid } };
    this.write(() => this.client.delete(this.object, options));
  }

  sleep(milliseconds: number): Promise<void> {
    return sleep(milliseconds, undefined, { signal: this.life.signal });
  }

  async forever(): Promise<void> {
    if (!this.life.signal.aborted) await once(this.life.signal, 'abort');
    this.life.signal.throwIfAborted();
  }

  /** Repeats a step until what it needs exists: quickly at first, and seldom for a pod that was left behind. */
  async retry<T>(step: () => Promise<T>, onMissing: (message: string) => void): Promise<T> {
    let reported = '';
    for (let delay = 200; ; delay = Math.min(delay * 1.1, 60_000)) {
      try {
        return await step();
      } catch (error) {
        if (error instanceof Missing && error.message !== reported) onMissing((reported = error.message));
      }
      await this.sleep(delay);
    }
  }

  /** Sends the status, once for all that changes in this turn. */
  report(): void {
    if (this.reportQueued) return;
    this.reportQueued = true;
    this.write(async () => {
      await nextTurn();
      this.reportQueued = false;
      const status = podStatusOf(this.containers, this.finalPhase, this.conditions);
      this.conditions = status.conditions;
      const patch = { metadata: { uid: this.object.metadata.uid }, status: { ...status, startTime: this.startTime } };
      await this.client.patch(this.object, patch, { manager: MANAGER, subresource: 'status', strategic: true });
    });
  }

  /** A repeat raises the count of the first event, as a kubelet's does. */
  warn(reason: string, message: string, fieldPath?: string): void {
    const { name, namespace, uid } = this.object.metadata;
    const key = `${fieldPath} ${message}`;
    const earlier = this.events.get(key) ?? {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { name: `${name.slice(0, 200)}.${randomUUID()}`, namespace },
      involvedObject: { apiVersion: 'v1', kind: 'Pod', name, namespace, uid, fieldPath },
      type: 'Warning',
      reason,
      message,
      source: { component: MANAGER, host: this.object.spec.nodeName },
      firstTimestamp: now(),
      count: 0,
    };
    const event = { ...earlier, count: earlier.count + 1, lastTimestamp: now() };
    this.events.set(key, event);
    this.write(() => this.client.apply(event, { manager: MANAGER }));
  }

  private async run(): Promise<void> {
    this.report();
    await this.retry(
      () => mountVolumes(this.client, this.object),
      (message) => this.warn('FailedMount', message),
    );
    for (const container of this.containers.filter(({ isInit }) => isInit)) {
      if (await container.run()) return this.finish('Failed');
    }
    const main = this.containers.filter(({ isInit }) => !isInit);
    const exitCodes = await Promise.all(main.map((container) => container.run()));
    if (!exitCodes.includes(undefined)) this.finish(exitCodes.some(Boolean) ? 'Failed' : 'Succeeded');
  }

  private finish(phase: string, exitCode = 0): void {
    this.finalPhase = phase;
    for (const container of this.containers) container.terminate(exitCode);
    this.report();
  }

  /** An error reply means that the pod or its namespace is going. No answer means that the API server is restarting. */
  private write(send: () => Promise<unknown>, attempts = 50): void {
    const attempt = (left: number): Promise<unknown> =>
      send().catch(async (error: unknown) => {
        const refused = error instanceof ApiError && error.code < 500 && error.code !== 429;
        if (!refused && left > 0) await sleep(500, undefined, { ref: false }).then(() => attempt(left - 1));
      });
    this.writes = this.writes.then(() => attempt(attempts));
  }
}
