import { setTimeout as sleep } from 'node:timers/promises';
import { describeRunner } from '../inventory/history.js';
import { describeInventory, type Inventory } from '../inventory/inventory.js';
import type { Lock } from '../inventory/lock.js';
import { formatDuration, parseDuration } from '../model/duration.js';
import { UserError } from '../model/errors.js';
import type { Outcome } from '../model/events.js';
import { Annotation } from '../model/marks.js';
import { annotationOf, isSecret } from '../model/object.js';
import { isChange } from '../model/result.js';
import type { Apply } from '../plan/change.js';
import type { Plan } from '../plan/plan.js';
import { execute, manifestsDigestOf } from './execute.js';
import { tryToLock, withLock } from './locking.js';
import { planFor, present, vet } from './planning.js';
import { NO_MANIFESTS, type Session } from './session.js';

/** These manifests are not the ones that are deployed. */
class Superseded extends UserError {}

/** The inventory holds no digest of a secret value, so the object's own digest must tell whether one has changed. */
function changesSecretValues(apply: Apply): boolean {
  const { declared, live } = apply;
  const applied = live && annotationOf(live, Annotation.digest);
  const holdsSecrets = isSecret(declared.object) || declared.secretFields.length > 0;
  return (
    holdsSecrets &&
    declared.valueSources.length === 0 &&
    isChange(apply) &&
    Boolean(applied) &&
    applied !== declared.digest
  );
}

function checkIsDeployed(plan: Plan): void {
  const { lastDeploy } = plan.context.inventory.history;
  if (!lastDeploy?.digest) {
    throw new Superseded(
      'reconcile repairs only what a successful apply deployed, and the last apply did not succeed. Run apply.',
    );
  }
  if (lastDeploy.digest !== manifestsDigestOf(plan) || plan.applies.some(changesSecretValues)) {
    throw new Superseded(
      `These manifests are not those last applied, by ${describeRunner(lastDeploy)}. reconcile only repairs drift: run apply to deploy them.`,
    );
  }
}

async function passUnder(lock: Lock, session: Session): Promise<Outcome> {
  if (!(await tryToLock(lock, session))) return 'succeeded';
  const plan = await planFor(session, { willWrite: true, comingNamespaces: new Set() });
  if (!plan.context.inventory.exists) return 'succeeded';
  const verdict = vet(plan, session);
  // Broken manifests are best reported as such, not as different ones.
  if (!session.destroying && (verdict.mayProceed || plan.rejected.every(({ status }) => status !== 'invalid')))
    checkIsDeployed(plan);
  return present(plan, verdict, session) ? execute(plan, session, lock, false) : 'failed';
}

function periodOf({ reconcilePeriod: text, address }: Inventory, { settings }: Session): number {
  const period = text === undefined ? settings.period : parseDuration(text);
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
  const note = (message: string): Outcome => (emit({ type: 'note', message }), 'succeeded');

  for (let passes = 0; ; passes++) {
    let period = settings.period;
    try {
      const inventory = await store.read();
      if (!inventory.exists)
        return note(`There is no ${describeInventory(store.address)}, so there is nothing to repair.`);
      if (inventory.terminating) {
        if (!inventory.hasFinalizer || !settings.finalizer)
          return note('The inventory is being deleted, so nothing is repaired.');
        const destroying = { ...session, destroying: true, set: NO_MANIFESTS };
        const outcome = await withLock(destroying, (lock) => passUnder(lock, destroying));
        if (outcome === 'succeeded' || period === 0) return outcome;
      } else {
        period = periodOf(inventory, session);
        if (passes > 0) await cluster.discover({ refresh: true });
        const outcome = await withLock(session, (lock) => passUnder(lock, session));
        if (period === 0) return outcome;
        if (outcome !== 'succeeded')
          emit({ type: 'warning', message: `A pass failed. The next is in ${formatDuration(period)}.` });
      }
    } catch (error) {
      if (passes === 0 || signal.aborted || !(error instanceof UserError)) throw error;
      emit({
        type: 'warning',
        message:
          error instanceof Superseded ? `Stopping, as another deploy has taken place. ${error.message}` : error.message,
      });
      if (error instanceof Superseded) return 'succeeded';
    }
    await sleep(period, undefined, { signal });
  }
}
