import { carryOut, closeLedger } from '../applier/carry-out.js';
import { Execution } from '../applier/execution.js';
import { finishDestroying, lastToGo } from '../applier/finale.js';
import { rollBack } from '../applier/rollback.js';
import { deployRecord, finishedRecord, startedRecord } from '../inventory/history.js';
import type { History, Inventory } from '../inventory/inventory.js';
import type { Lock } from '../inventory/lock.js';
import { messageOf, UserError } from '../model/errors.js';
import type { Outcome } from '../model/events.js';
import { nameOf } from '../model/identity.js';
import { digestOf } from '../model/json.js';
import { listed } from '../model/words.js';
import { publicDigestOf } from '../plan/declaring/declare.js';
import type { Plan } from '../plan/plan.js';
import { manifestEntriesOf, valuesOf } from './planning.js';
import type { Session } from './session.js';

/** What `reconcile` compares its manifests with. It never runs hooks, so they do not count. */
export function manifestsDigestOf({ declared }: Plan): string {
  return digestOf(
    declared
      .filter(({ directives }) => !directives.hook)
      .map(publicDigestOf)
      .sort(),
  );
}

/** A repair leaves the record of the last deploy alone: its run ID would make a deploy that is waiting look outdated. */
function historyAtStart(history: History, session: Session): History {
  const { runner } = session.host;
  const { command } = session.settings;
  return {
    ...history,
    lastRun: startedRecord(runner, command),
    ...(command === 'apply' && {
      lastDeploy: { ...deployRecord(runner, manifestEntriesOf(session)), wasInstall: history.installing },
    }),
    ...(command === 'destroy' && history.lastDeploy && { lastDeploy: { ...history.lastDeploy, digest: undefined } }),
    ...(command !== 'reconcile' && runner.runId && { lastWorkflow: runner }),
  };
}

async function saveEnding(execution: Execution, session: Session, error?: unknown): Promise<void> {
  const { ledger, store } = execution.around;
  const { history } = ledger;
  const { counts, failures } = execution.tally();
  const messages = [...failures, ...(error === undefined ? [] : [messageOf(error)])].map((message) =>
    session.redactor.clean(message),
  );
  history.lastRun &&= finishedRecord(history.lastRun, counts, messages);
  if (messages.length === 0 && session.settings.command === 'apply' && history.lastDeploy) {
    history.lastDeploy.digest = manifestsDigestOf(execution.plan);
    history.installing = undefined;
  }
  closeLedger(execution);
  await store.save(ledger, { signal: session.cleanupSignal });
}

async function applyPlan(execution: Execution, session: Session): Promise<Outcome> {
  const { settings, emit } = session;
  await carryOut(execution);
  execution.waiter.close();
  if (!execution.hasFailed) {
    emit({
      type: 'values',
      values: valuesOf(session, [...execution.applies.values()], (key) => execution.objects.get(key)),
    });
  }
  const rollback = execution.hasFailed && settings.rollback ? await rollBack(execution) : undefined;
  if (rollback) emit({ type: 'rolled-back', rollback });
  await saveEnding(execution, session);
  if (!rollback) return execution.outcome;
  return rollback.succeeded ? 'rolled-back' : 'failed';
}

async function destroyPlan(execution: Execution, session: Session, lock: Lock): Promise<Outcome> {
  const last = await lastToGo(execution.plan);
  await carryOut(execution, last);
  // The plan alone cannot tell, as an object that changed since was judged again.
  const staying = execution.plan.removals
    .filter(({ key }) => execution.statusOf(key) === 'done' && !execution.writes.has(key))
    .filter(({ key }) => execution.around.ledger.entries.has(key))
    .map(({ id }) => nameOf(id));
  if (staying.length > 0) throw new UserError(`The inventory stays, as ${listed(staying)} could not be deleted.`);
  if (!execution.hasFailed) await finishDestroying(last, () => lock.release(), execution);
  if (execution.hasFailed && lock.isHeld) await saveEnding(execution, session);
  return execution.outcome;
}

/** Carries a plan out under the lock, and leaves the inventory true however that ends. */
export async function execute(plan: Plan, session: Session, lock: Lock, approved: boolean): Promise<Outcome> {
  const { store, emit, signal } = session;
  const { inventory } = plan.context;
  const ledger: Inventory = {
    ...inventory,
    entries: new Map(inventory.entries),
    completed: new Map(inventory.completed),
    history: historyAtStart(inventory.history, session),
  };
  signal.throwIfAborted();
  const execution = new Execution(plan, { store, ledger, emit, signal, approved });
  try {
    return await (session.destroying ? destroyPlan(execution, session, lock) : applyPlan(execution, session));
  } catch (error) {
    session.stop(error);
    // A write that landed after the lock was freed could be missed by the next run, and by this run's report.
    await session.cluster.writesEnded();
    // What was recorded before the first write still covers every object, so a failure here loses nothing.
    if (lock.isHeld) await saveEnding(execution, session, signal.reason).catch(() => undefined);
    throw error;
  } finally {
    execution.waiter.close();
  }
}
