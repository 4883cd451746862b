import { setTimeout as sleep } from 'node:timers/promises';
import { whyNotGone } from '../health/diagnosis/causes.js';
import type { Diagnoser } from '../health/diagnosis/diagnoser.js';
import type { Evidence } from '../health/diagnosis/evidence.js';
import type { Assess } from '../health/health.js';
import { hasCode } from '../kube/errors.js';
import type { Resource } from '../kube/kinds.js';
import { messageOf } from '../model/errors.js';
import type { Emit } from '../model/events.js';
import { idOf, type KubeObject } from '../model/object.js';
import type { Redactor } from '../model/redactor.js';
import type { Diagnosis } from '../model/report.js';
import type { DeployActivity } from './grace.js';
import { isOlder } from './list-and-watch.js';
import type { ObjectHandler, WatchOf } from './object-watch.js';
import type { Producers } from './producers.js';

/** How long a wait whose time is up gives its last read. */
const LAST_READ_MS = 2000;

export interface WaitResult {
  status: 'ready' | 'done' | 'failed' | 'timed-out';
  message: string;
  /** As last seen. */
  object?: KubeObject;
  diagnosis?: Diagnosis;
}

/** What all the waits of one run share. */
export interface WaitContext {
  assess: Assess;
  evidence: Evidence;
  diagnoser: Diagnoser;
  watchOf: WatchOf;
  producers: Producers;
  deploy: DeployActivity;
  failureGrace: number;
  redactor: Redactor;
  emit: Emit;
}

/** The wait for one object: it watches the object, keeps the timeout, and ends once. */
export abstract class Wait implements ObjectHandler {
  protected isOver = false;
  protected readonly cleanUps: (() => void)[] = [];
  private resolve?: (result: WaitResult) => void;
  private reject?: (reason: unknown) => void;
  private lastMessage?: string;
  private readError?: string;

  constructor(
    protected readonly context: WaitContext,
    protected object: KubeObject,
  ) {}

  run(resource: Resource, timeout: number): Promise<WaitResult> {
    return new Promise((resolve, reject) => {
      [this.resolve, this.reject] = [resolve, reject];
      this.review();
      if (this.isOver) return;
      const watch = this.context.watchOf(resource, this.object);
      const unsubscribe = watch.subscribe(this.object.metadata.name, this);
      // The watch may have missed the change that would have ended the wait in time.
      const expire = async (): Promise<void> => {
        await Promise.race([watch.resync(), sleep(LAST_READ_MS, undefined, { ref: false })]);
        this.end(() => this.timeOut());
      };
      const timer = timeout > 0 ? setTimeout(() => void expire(), timeout) : undefined;
      this.cleanUps.push(unsubscribe, () => clearTimeout(timer));
    });
  }

  onUpdate(object: KubeObject): boolean {
    const { resourceVersion, uid } = this.object.metadata;
    if (this.isOver || isOlder(object.metadata.resourceVersion, resourceVersion)) return false;
    this.readError = undefined;
    if (object.metadata.uid !== uid) {
      this.onDelete();
      return true;
    }
    const isNews = object.metadata.resourceVersion !== resourceVersion;
    this.object = object;
    this.review();
    return isNews;
  }

  onError(error: unknown): void {
    this.readError = messageOf(error);
    const message = `Its state cannot be read: ${this.readError}`;
    if (hasCode(error, 403)) this.end(() => ({ status: 'failed', message }));
  }

  abort(reason: unknown): void {
    this.stop();
    this.reject?.(reason);
  }

  abstract onDelete(): void;
  /** Called whenever the object may have changed. */
  protected abstract review(): void;
  protected abstract explain(): Promise<Omit<WaitResult, 'status'>>;

  protected report(message: string): void {
    if (message === this.lastMessage) return;
    this.lastMessage = message;
    this.context.emit({ type: 'waiting', id: idOf(this.object), message: this.context.redactor.clean(message) });
  }

  protected end(resultOf: () => WaitResult | Promise<WaitResult>): void {
    if (this.isOver) return;
    this.stop();
    void Promise.resolve(resultOf())
      .then((result) => ({ object: this.object, ...result, message: this.context.redactor.clean(result.message) }))
      .then(this.resolve, this.reject);
  }

  private async timeOut(): Promise<WaitResult> {
    if (this.readError) return { status: 'timed-out', message: `Its state could not be read: ${this.readError}` };
    return { status: 'timed-out', ...(await this.explain()) };
  }

  private stop(): void {
    this.isOver = true;
    for (const cleanUp of this.cleanUps.splice(0)) cleanUp();
  }
}

export class DeletionWait extends Wait {
  onDelete(): void {
    this.context.deploy.progressedAt = Date.now();
    this.end(() => ({ status: 'done', message: '' }));
  }

  protected review(): void {
    this.report(whyNotGone(this.object));
  }

  protected async explain(): Promise<Omit<WaitResult, 'status'>> {
    return { message: whyNotGone(this.object), diagnosis: await this.context.diagnoser.diagnose(this.object) };
  }
}
