import { hasCode, ignoring } from '../cluster/api.js';
import { UserError } from '../model/errors.js';
import { Annotation, Label } from '../model/marks.js';
import type { KubeObject } from '../model/object.js';
import type { Removal } from '../plan/change.js';
import { isCustom } from '../plan/kinds.js';
import { planLeftover } from '../plan/leftovers.js';
import { orderDeletions, type Step } from '../plan/order.js';
import { isRefusal } from '../plan/refusals.js';
import { reportOf } from '../plan/report.js';
import type { Ending, Execution } from './execution.js';
import { Patience } from './patience.js';
import { Scheduler } from './scheduler.js';

const MOST_CONFLICTS = 5;

export function forget({ key }: { key: string }, { around }: Execution): void {
  around.ledger.entries.delete(key);
  around.ledger.completed.delete(key);
}

async function unmark(
  { id, resource }: Removal,
  resourceVersion: string | undefined,
  { cluster }: Execution,
): Promise<undefined> {
  const annotations = { [Annotation.owner]: null, [Annotation.digest]: null, [Annotation.createdFor]: null };
  const patch = { metadata: { resourceVersion, annotations, labels: { [Label.inventory]: null } } };
  if (resource) await cluster.patch(resource, id, patch).catch(ignoring(404));
}

/**
 * Deletes or unmarks the object if it is still as it was planned from. Minutes may have passed since, in which another
 * inventory can have adopted it, so after any change it is judged again.
 */
async function remove(planned: Removal, execution: Execution): Promise<{ removal: Removal; terminating?: KubeObject }> {
  const { cluster, plan, settings } = execution;
  const patience = new Patience(execution);
  for (let [removal, conflicts] = [planned, 0]; ;) {
    const { id, key, resource, live } = removal;
    if (!resource || !live || (removal.action === 'keep' && removal.release !== 'unmark')) return { removal };
    const resourceVersion = conflicts < MOST_CONFLICTS ? live.metadata.resourceVersion : undefined;
    try {
      if (removal.action === 'keep') return { removal, terminating: await unmark(removal, resourceVersion, execution) };
      return {
        removal,
        terminating: await cluster.delete(resource, { ...id, uid: live.metadata.uid ?? '', resourceVersion }),
      };
    } catch (error) {
      if (await patience.outlastsWebhook(error, removal, settings.pruneTimeout, () => undefined)) continue;
      if (!hasCode(error, 409) || conflicts++ > MOST_CONFLICTS) {
        throw isRefusal(error)
          ? new UserError(
              `The server refuses to ${removal.action === 'keep' ? 'unmark' : 'delete'} it: ${error.message}`,
            )
          : error;
      }
      plan.context.live.forget(key);
      const now = await planLeftover(id, plan.context);
      if (!now || now.live?.metadata.uid !== live.metadata.uid) return { removal };
      // The reasons that other objects gave for keeping it still hold.
      removal = now.action === 'delete' || planned.uncounted ? { ...planned, live: now.live } : now;
    }
  }
}

async function pruneOne(planned: Removal, mustWait: boolean, execution: Execution): Promise<Ending> {
  const { removal, terminating } = await remove(planned, execution);
  const { id, action, resource, release, message } = removal;
  if (action !== planned.action) execution.around.emit({ type: 'replanned', id, objects: [reportOf(removal)] });
  if (action === 'delete') execution.wrote(removal, removal.live);
  if (terminating && resource) {
    // Until it is seen to be gone it stays in the inventory, for the next run to check.
    if (!mustWait) return { status: 'done', message: 'It is being deleted.' };
    const verdict = await execution.waiter.gone(resource, terminating, { timeout: execution.settings.pruneTimeout });
    if (verdict.status !== 'done') return verdict;
  }
  if (release !== 'stay') forget(removal, execution);
  return { status: 'done', message };
}

/** Deletes in order. After a failure no later rank starts: a stuck object may need its operator to finish. */
export async function prune(removals: Removal[], execution: Execution): Promise<void> {
  const byKey = new Map(removals.map((removal) => [removal.key, removal]));
  const steps = orderDeletions(removals);
  const awaited = new Set(steps.flatMap(({ after }) => after.map(({ key }) => key)));
  const lastRank = steps.reduce((last, { rank }) => Math.max(last, rank), 0);
  let failedRank = Infinity;
  const perform = async ({ key, rank }: Step, blockedBy: string | undefined): Promise<boolean> => {
    const removal = byKey.get(key);
    if (!removal) return false;
    if (blockedBy || rank > failedRank) {
      return execution.settle(removal, {
        status: 'skipped',
        message: 'It stays, as something that must go before it did not.',
      });
    }
    const mustWait = execution.settings.wait || awaited.has(key) || (isCustom(removal.id) && rank < lastRank);
    const succeeded = await execution.attempt(removal, () => pruneOne(removal, mustWait, execution));
    if (!succeeded) failedRank = Math.min(failedRank, rank);
    return succeeded;
  };
  await new Scheduler((step, { blockedBy }) => perform(step, blockedBy)).run(steps);
}
