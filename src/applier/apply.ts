import { conditionOf } from '../health/status.js';
import { isKind } from '../kube/kinds.js';
import { Annotation } from '../model/annotations.js';
import { formatDuration } from '../model/duration.js';
import { nameOf } from '../model/identity.js';
import { withValue } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import { isChange } from '../model/result.js';
import { listed } from '../model/words.js';
import { mayBeInstanceOf } from '../plan/applies/values.js';
import { isPlanned, type Apply } from '../plan/change.js';
import { publicDigestOf } from '../plan/declaring/declare.js';
import type { Step } from '../plan/order/order.js';
import { Rank } from '../plan/order/rank.js';
import type { WaitResult } from '../wait/wait.js';
import { evictStuckPods } from './evict.js';
import type { Ending, Execution } from './execution.js';
import { timeoutOf } from './patience.js';
import { planAtTurn } from './replan.js';
import type { Turn } from './scheduler.js';
import { write } from './write.js';

/** The API server learns of a new webhook through a watch of its own, so it is not in force at once. */
const WEBHOOK_TAKES_EFFECT_MS = 300;

/** Takes one declared object from its plan to its health. */
export class Applier {
  /** Objects that others wait for. They are awaited whatever `wait` says. */
  private readonly dependedOn = new Set<string>();
  private readonly guardsAnything: boolean;

  constructor(private readonly execution: Execution) {
    const steps = [...execution.plan.steps.values()];
    for (const { after } of steps) for (const { key, until } of after) if (until === 'ready') this.dependedOn.add(key);
    this.guardsAnything = steps.some(({ rank }) => rank === Rank.admitted);
  }

  async perform({ key }: Step, turn: Turn): Promise<boolean> {
    const { execution } = this;
    execution.around.signal.throwIfAborted();
    const apply = execution.applies.get(key);
    if (!apply || !isPlanned(apply)) return false;
    const blocker = execution.applies.get(turn.blockedBy ?? '');
    if (blocker && !apply.dormant)
      return execution.settle(apply, {
        status: 'skipped',
        message: `It needs ${nameOf(blocker.id)}, which did not succeed.`,
      });
    if (apply.dormant)
      return execution.settle(apply, {
        status: apply.declared.directives.hook ? 'done' : 'ready',
        message: apply.message,
      });

    // A hook that runs both before and after the deploy is planned afresh the second time.
    const isStale = apply.check === 'deferred' || execution.statusOf(key) !== undefined;
    return execution.attempt(apply, async () => {
      if (!isStale) return this.carryOut(apply, turn);
      if (apply.live?.metadata.deletionTimestamp) turn.stepAside();
      const instances = await planAtTurn(apply, execution);
      const [only] = instances;
      return only?.key === key
        ? this.carryOut({ ...only, evictions: apply.evictions }, turn)
        : this.carryOutEach(apply, instances, turn);
    });
  }

  /** The instances of a count that was unknown are recorded before they are created, like any other object. */
  private async carryOutEach(pattern: Apply, instances: Apply[], turn: Turn): Promise<Ending> {
    const { execution } = this;
    const { store, ledger } = execution.around;
    this.warnOfSurplus(pattern);
    for (const { id, key } of instances) ledger.entries.set(key, id);
    await store.save(ledger);
    let unapplied = instances.length;
    const applied = (): void => {
      if (--unapplied === 0) turn.applied();
    };
    const ownTurn = { ...turn, applied };
    const results = await Promise.all(
      instances.map((one) => execution.attempt(one, () => this.carryOut(one, ownTurn))),
    );
    return { status: results.every(Boolean) ? 'done' : 'skipped', message: '' };
  }

  /** The plan could not list these for deletion, so this run may not delete them. */
  private warnOfSurplus({ declared }: Apply): void {
    const { applies, around } = this.execution;
    const surplus = [...around.ledger.entries].filter(([key]) => mayBeInstanceOf(declared, key) && !applies.has(key));
    if (surplus.length === 0) return;
    const names = listed(surplus.map(([, id]) => nameOf(id)));
    const message = `The count is now lower, which the plan could not know. It leaves ${names} for the next deploy to prune.`;
    around.emit({ type: 'warning', message, source: declared.manifest.source });
  }

  private async carryOut(apply: Apply, turn: Turn): Promise<Ending> {
    const { execution } = this;
    const { id, key, declared, live } = apply;
    const written = isChange(apply) || apply.needsWrite;
    const object = live && !written ? live : await write(apply, execution, turn.stepAside);
    if (isKind(id, 'Namespace') && apply.action === 'create') execution.plan.context.freshNamespaces.add(id.name);
    if (this.guardsAnything && isChange(apply) && id.kind.endsWith('WebhookConfiguration'))
      await execution.pause(WEBHOOK_TAKES_EFFECT_MS);
    turn.applied();
    await evictStuckPods(apply, object, execution);

    const { wait, hook } = declared.directives;
    const isAwaited = (wait && (execution.settings.wait || hook)) || this.dependedOn.has(key);
    const verdict: WaitResult = isAwaited
      ? await this.awaitHealth(apply, object, written)
      : { status: 'done', message: '' };
    const lastSeen = verdict.object ?? object;
    // The managed fields are most of an object's size, and nothing reads them from here on.
    execution.objects.set(key, withValue(lastSeen, ['metadata', 'managedFields'], undefined));
    const succeeded = verdict.status === 'ready' || verdict.status === 'done';
    if (succeeded && (hook || (isKind(id, 'Job.batch') && conditionOf(lastSeen, 'Complete'))))
      await this.rememberCompletion(apply);
    return verdict;
  }

  private async awaitHealth(apply: Apply, object: KubeObject, written: boolean): Promise<WaitResult> {
    const { declared, action, live } = apply;
    const timeout = timeoutOf(apply, this.execution);
    const before = action === 'replace' ? undefined : live;
    const verdict = await this.execution.waiter.ready(declared.resource, object, { timeout, written, before });
    if (verdict.status !== 'timed-out') return verdict;
    const limit = declared.directives.timeout === undefined ? 'reconcile-timeout' : Annotation.timeout;
    return { ...verdict, message: `${verdict.message} The limit (${limit}) is ${formatDuration(timeout)}.` };
  }

  /** Saved at once: if the run were killed and the Job's time to live passed, the next run would repeat it. */
  private async rememberCompletion({ key, declared }: Apply): Promise<void> {
    const { ledger, store } = this.execution.around;
    const digest = publicDigestOf(declared);
    if (ledger.completed.get(key) === digest) return;
    ledger.completed.set(key, digest);
    if (!declared.directives.hook) await store.save(ledger);
  }
}
