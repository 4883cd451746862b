import type { Diagnoser } from '../health/diagnosis/diagnoser.js';
import type { Evidence } from '../health/diagnosis/evidence.js';
import type { Assess } from '../health/health.js';
import { hasCode } from '../kube/errors.js';
import type { Resource } from '../kube/resources.js';
import { messageOf } from '../model/errors.js';
import type { Emit } from '../model/events.js';
import { idOf } from '../model/identity.js';
import type { KubeObject } from '../model/object.js';
import type { Redactor } from '../model/redactor.js';
import type { Diagnosis } from '../model/report.js';
import { isOlder, type Follower, type ObjectFeeds } from './object-feed.js';
import type { Progress } from './progress.js';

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
  feeds: ObjectFeeds;
  progress: Progress;
  redactor: Redactor;
  failureGrace: number;
  emit: Emit;
}

/** The wait for one object: it follows the object, keeps the deadline, and ends once. */
export abstract class Wait implements Follower {
  readonly verdict: Promise<WaitResult>;
  protected isOver = false;
  private resolve: (verdict: WaitResult | Promise<WaitResult>) => void = () => undefined;
  private reject: (reason: unknown) => void = () => undefined;
  private readonly cleanUps: (() => void)[] = [];
  private lastSaid: string | undefined;
  private readError: string | undefined;

  constructor(
    protected readonly context: WaitContext,
    protected readonly resource: Resource,
    protected object: KubeObject,
  ) {
    this.verdict = new Promise((resolve, reject) => {
      this.resolve = (verdict) => void Promise.resolve(verdict).then(resolve, reject);
      this.reject = reject;
    });
  }

  start(timeout: number): void {
    this.update();
    if (this.isOver) return;
    this.atEnd(this.context.feeds.feedOf(this.resource, this.object).follow(this.object, this));
    const timer = timeout > 0 ? setTimeout(() => this.end(() => this.timeOut()), timeout) : undefined;
    this.atEnd(() => clearTimeout(timer));
  }

  see(object: KubeObject): void {
    if (this.isOver || isOlder(object, this.object)) return;
    this.readError = undefined;
    if (object.metadata.uid !== this.object.metadata.uid) return this.vanish();
    this.object = object;
    this.update();
  }

  cannotRead(error: unknown): void {
    this.readError = messageOf(error);
    const message = `Its state cannot be read: ${this.readError}`;
    if (hasCode(error, 403)) this.end(() => ({ status: 'failed', message }));
  }

  abort(reason: unknown): void {
    this.stop();
    this.reject(reason);
  }

  abstract vanish(): void;
  /** Called whenever the object may have changed. */
  protected abstract update(): void;
  protected abstract explain(): Promise<Omit<WaitResult, 'status'>>;

  protected atEnd(cleanUp: () => void): void {
    this.cleanUps.push(cleanUp);
  }

  protected say(message: string): void {
    if (message === this.lastSaid) return;
    this.lastSaid = message;
    this.context.emit({ type: 'waiting', id: idOf(this.object), message: this.context.redactor.clean(message) });
  }

  protected end(decide: () => WaitResult | Promise<WaitResult>): void {
    if (this.isOver) return;
    this.stop();
    const { redactor } = this.context;
    this.resolve(
      Promise.resolve(decide()).then((verdict) => {
        return { object: this.object, ...verdict, message: redactor.clean(verdict.message) };
      }),
    );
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
