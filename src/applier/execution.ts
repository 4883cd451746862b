import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../cluster/api.js';
import type { Inventory } from '../inventory/inventory.js';
import type { InventoryStore } from '../inventory/store.js';
import { UserError } from '../model/errors.js';
import type { Emit, Outcome } from '../model/events.js';
import { nameOf } from '../model/identity.js';
import type { KubeObject } from '../model/object.js';
import type { Diagnosis, Status } from '../model/report.js';
import { isChange } from '../model/result.js';
import type { RunCounts } from '../model/run-record.js';
import type { Settings } from '../model/settings.js';
import type { Apply, Change } from '../plan/change.js';
import { Sources } from '../plan/declaring/sources.js';
import type { Plan } from '../plan/plan.js';
import { Waiter } from '../wait/waiter.js';

export interface Surroundings {
  store: InventoryStore;
  /** The inventory as this run changes it. The plan keeps the one that it read. */
  ledger: Inventory;
  emit: Emit;
  signal: AbortSignal;
  /** Whether someone approved this very plan, so that nothing graver may take the place of a change. */
  approved: boolean;
}

export interface Ending {
  status: Status;
  message: string;
  diagnosis?: Diagnosis;
}

/** An object that did not become what it should, for a reason that is fully worked out. */
export class Setback extends UserError {
  constructor(readonly ending: Ending) {
    super(ending.message);
  }
}

/** A change that the cluster took. */
export interface Write {
  change: Change | Apply;
  before: KubeObject | undefined;
}

/** The state of one plan being carried out. */
export class Execution {
  readonly cluster: Cluster;
  readonly settings: Settings;
  readonly waiter: Waiter;
  /** Deferred ones are replaced as they are planned again. */
  readonly applies: Map<string, Apply>;
  readonly sources: Sources;
  /** Each object as it was last seen. */
  readonly objects = new Map<string, KubeObject>();
  readonly writes = new Map<string, Write>();
  /** Entries recorded for objects that nobody has tried to create yet. */
  readonly untried = new Set<string>();
  private readonly endings = new Map<string, Ending & { change: Change }>();
  private setbacks = 0;

  constructor(
    readonly plan: Plan,
    readonly around: Surroundings,
  ) {
    const { cluster, settings, assess, redactor } = plan.context;
    [this.cluster, this.settings] = [cluster, settings];
    this.waiter = new Waiter({ cluster, assess, settings, redactor, signal: around.signal, emit: around.emit });
    this.applies = new Map(plan.applies.map((apply) => [apply.key, apply]));
    this.sources = new Sources(plan.applies);
  }

  get hasFailed(): boolean {
    return this.setbacks > 0;
  }

  get outcome(): Outcome {
    if (!this.hasFailed) return 'succeeded';
    return this.failures().every(({ status }) => status === 'timed-out') ? 'timed-out' : 'failed';
  }

  statusOf(key: string): Status | undefined {
    return this.endings.get(key)?.status;
  }

  wrote(change: Change, before: KubeObject | undefined): void {
    if (!this.writes.has(change.key)) this.writes.set(change.key, { change, before });
    this.waiter.progressed();
    this.around.emit({ type: 'written', id: change.id });
  }

  /** Gives whether the object ended well. */
  settle(change: Change, { status, message, diagnosis }: Ending): boolean {
    const ending = { change, status, message };
    this.endings.set(change.key, ending);
    if (this.isFailure(ending)) this.setbacks++;
    // The result does not list it, so nothing else would say why the run failed.
    if (this.isFailure(ending) && 'uncounted' in change)
      this.around.emit({ type: 'warning', message: `${nameOf(change.id)}: ${message}` });
    this.around.emit({ type: 'settled', id: change.id, status, message, diagnosis });
    return status === 'ready' || status === 'done';
  }

  /** Settles the object by how `work` ends. One object's failure stops no other, but an abort stops them all. */
  async attempt(change: Change, work: () => Promise<Ending>): Promise<boolean> {
    try {
      this.around.signal.throwIfAborted();
      return this.settle(change, await work());
    } catch (error) {
      if (this.around.signal.aborted || !(error instanceof UserError)) throw error;
      return this.settle(
        change,
        error instanceof Setback ? error.ending : { status: 'failed', message: error.message },
      );
    }
  }

  pause(milliseconds: number): Promise<void> {
    return sleep(milliseconds, undefined, { signal: this.around.signal });
  }

  /** For the run record. */
  tally(): { counts: Omit<RunCounts, 'completion'>; failures: string[] } {
    const endings = [...this.endings.values()];
    const failures = this.failures().map(({ change, message }) => `${nameOf(change.id)}: ${message}`);
    const ok = endings.filter(({ status }) => status === 'ready' || status === 'done').length;
    const changed = [...this.writes.values()].filter(({ change }) => isChange(change)).length;
    const { applies, rejected, removals } = this.plan;
    const skipped = Math.max(0, applies.length + rejected.length + removals.length - ok - failures.length);
    return { counts: { ok, changed, skipped, failures: failures.length }, failures };
  }

  private failures(): (Ending & { change: Change })[] {
    return [...this.endings.values()].filter((ending) => this.isFailure(ending));
  }

  private isFailure({ status }: Ending): boolean {
    return (
      status === 'failed' ||
      status === 'timed-out' ||
      (status === 'invalid' && this.settings.validationPolicy === 'ExitEarly')
    );
  }
}
