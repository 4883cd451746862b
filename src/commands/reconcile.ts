import { setTimeout as sleep } from 'node:timers/promises';

import { finishedRecord, startedRecord } from '../inventory/history.js';
import { describeInventory, type Inventory } from '../inventory/inventory.js';
import type { Lock } from '../inventory/lock.js';
import { formatDuration, parseDuration } from '../model/duration.js';
import { UserError } from '../model/errors.js';
import type { Outcome } from '../model/events.js';
import { nameOf } from '../model/identity.js';
import { Annotation } from '../model/annotations.js';
import type { Plan } from '../plan/plan.js';
import { changesOf } from '../plan/report.js';
import { execute } from './execute.js';
import { checkWasLastApplied, Superseded } from './last-applied.js';
import { tryToLock, withLock } from './locking.js';
import { createNamespace, findComingNamespaces } from './namespaces.js';
import { planFor, present, vet } from './planning.js';
import { NO_MANIFESTS, type Session } from './session.js';

/** A pass that is the last, however long the period. */
type Pass = Outcome | 'over';

function over(message: string, { emit }: Session): Pass {
  emit({ type: 'note', message });
  return 'over';
}

/** Nobody watches a repair, so one that the cluster will not take must show in `status`. */
async function recordRefusal(plan: Plan, { store, host, redactor }: Session): Promise<void> {
  const { inventory } = plan.context;
  const changes = changesOf(plan);
  const failures = changes
    .filter(({ status }) => status === 'invalid')
    .map(({ id, message }) => redactor.clean(`${nameOf(id)}: ${message}`));
  const counts = { ok: 0, changed: 0, skipped: changes.length - failures.length, failures: failures.length };
  const lastRun = finishedRecord(startedRecord(host.runner, 'reconcile'), counts, failures);
  await store.save({ ...inventory, history: { ...inventory.history, lastRun } });
}

async function repair(lock: Lock, session: Session): Promise<Pass> {
  const comingNamespaces = await findComingNamespaces(session, true);
  const isLocked = await tryToLock(lock, session);
  const plan = isLocked ? await planFor(session, { willWrite: true, comingNamespaces }) : undefined;
  if (!plan?.context.inventory.exists) return over('The inventory is gone, so there is nothing to repair.', session);
  const verdict = vet(plan, session);
  // Broken manifests are best reported as such, not as different ones.
  const isBroken = !verdict.mayProceed && plan.rejected.some(({ status }) => status === 'invalid');
  if (!isBroken) checkWasLastApplied(plan);
  if (!present(plan, verdict, session)) {
    if (!isBroken) await recordRefusal(plan, session);
    return 'failed';
  }
  for (const name of comingNamespaces) await createNamespace(name, plan);
  return execute(plan, session, lock, false);
}

/** Destroys the objects of an inventory that is being deleted, and so releases it. */
async function finalize(lock: Lock, session: Session): Promise<Pass> {
  // In a Namespace that is being deleted nobody can take the lock, so there is no other writer to fear.
  await tryToLock(lock, session);
  const plan = await planFor(session, { willWrite: true, comingNamespaces: new Set() });
  if (!plan.context.inventory.terminating) return over('Another run has released the inventory.', session);
  if (!present(plan, vet(plan, session), session)) return 'failed';
  const outcome = await execute(plan, session, lock, false);
  return outcome === 'succeeded' ? 'over' : outcome;
}

function passOver(inventory: Inventory, session: Session): Pass | Promise<Pass> {
  const name = describeInventory(inventory.address);
  if (!inventory.exists) return over(`There is no ${name}, so there is nothing to repair.`, session);
  if (!inventory.terminating) return withLock(session, (lock) => repair(lock, session));
  if (!inventory.hasFinalizer || !session.settings.finalizer) {
    const advice = inventory.hasFinalizer ? ' To destroy its objects and release it, set finalizer: true.' : '';
    return over(`The ${name} is being deleted, so nothing is repaired.${advice}`, session);
  }
  session.emit({ type: 'note', message: `The ${name} is being deleted, so its objects are destroyed.` });
  const destroying = { ...session, destroying: true, set: NO_MANIFESTS };
  return withLock(destroying, (lock) => finalize(lock, destroying));
}

/** The annotation changes the pace of a run that repeats. It never turns a single pass into an endless job. */
function periodOf({ reconcilePeriod: text, address, terminating }: Inventory, { settings }: Session): number {
  const period = text === undefined || terminating ? settings.period : parseDuration(text);
  if (period !== undefined) return settings.period === 0 ? 0 : period;
  throw new UserError(
    `The annotation ${Annotation.reconcilePeriod} of the ${describeInventory(address)} is "${text}". Write a duration such as 90s or 5m.`,
  );
}

/** Repairs drift, once or again and again. It holds the lock only during a pass. */
export async function reconcile(given: Session): Promise<Outcome> {
  const { emit, signal, store, cluster } = given;
  const settings = { ...given.settings, hooks: false, prune: false, rollback: false, allowEmpty: true };
  const session = { ...given, settings };
  const warn = (message: string): void => emit({ type: 'warning', message });

  for (let isFirst = true, { period } = settings; ; isFirst = false) {
    try {
      const [inventory] = await Promise.all([store.read(), cluster.discover({ refresh: !isFirst })]);
      period = periodOf(inventory, session);
      const pass = await passOver(inventory, session);
      if (pass === 'over') return 'succeeded';
      if (period === 0) return pass;
      if (pass !== 'succeeded') warn(`A pass failed. The next is in ${formatDuration(period)}.`);
    } catch (error) {
      // At the start it is most likely a mistake in the inputs. Later it may be an outage that passes.
      if (isFirst || period === 0 || signal.aborted || !(error instanceof UserError)) throw error;
      if (error instanceof Superseded) {
        warn(`Stopping, as another deploy has taken place. ${error.message}`);
        return 'succeeded';
      }
      warn(error.message);
    }
    await sleep(period, undefined, { signal });
  }
}
