import { hasCode, ignoring, isRejection } from '../kube/errors.js';
import { isCustom } from '../kube/kinds.js';
import { Annotation, Label } from '../model/annotations.js';
import { UserError } from '../model/errors.js';
import type { KubeObject } from '../model/object.js';
import type { Removal } from '../plan/change.js';
import { orderDeletions, type Step } from '../plan/order/order.js';
import { DeletionRank } from '../plan/order/rank.js';
import { planLeftover } from '../plan/removals/leftovers.js';
import { reportOf } from '../plan/report.js';
import type { Ending, Execution } from './execution.js';
import { Patience } from './patience.js';
import { Scheduler } from './scheduler.js';

const MOST_CONFLICTS = 5;

const NO_MARKS = {
  annotations: { [Annotation.owner]: null, [Annotation.digest]: null, [Annotation.createdFor]: null },
  labels: { [Label.inventory]: null },
};

export function forget({ key }: { key: string }, { around }: Execution): void {
  around.ledger.entries.delete(key);
  around.ledger.completed.delete(key);
}

/** Gives the object while it is still being deleted. After many conflicts its UID alone has to do. */
async function send(removal: Removal, insist: boolean, execution: Execution): Promise<KubeObject | undefined> {
  const { id, resource, live, action, release } = removal;
  if (!resource || !live) return undefined;
  const { uid = '' } = live.metadata;
  const resourceVersion = insist ? undefined : live.metadata.resourceVersion;
  if (action === 'delete') return execution.cluster.delete(resource, { ...id, uid, resourceVersion });
  if (release === 'unmark')
    await execution.cluster.patch(resource, id, { metadata: { resourceVersion, ...NO_MARKS } }).catch(ignoring(404));
  return undefined;
}

/** The removal as the object now calls for. Undefined when that very object is gone. */
async function judgeAgain(planned: Removal, { plan }: Execution): Promise<Removal | undefined> {
  plan.context.live.forget(planned.key);
  const now = await planLeftover(planned.id, plan.context);
  if (!now || (now.live && now.live.metadata.uid !== planned.live?.metadata.uid)) return undefined;
  // The reasons that other objects gave for keeping it still hold.
  return now.action === 'delete' || planned.uncounted ? { ...planned, live: now.live } : now;
}

/**
 * Deletes or unmarks the object if it is still as it was planned from. Minutes may have passed since, in which another
 * inventory can have adopted it, so after any change it is judged again.
 */
async function remove(planned: Removal, execution: Execution): Promise<{ removal: Removal; terminating?: KubeObject }> {
  const patience = new Patience(execution);
  let removal = planned;
  for (let conflicts = 0; ;) {
    try {
      return { removal, terminating: await send(removal, conflicts >= MOST_CONFLICTS, execution) };
    } catch (error) {
      if (hasCode(error, 409) && conflicts++ <= MOST_CONFLICTS) {
        const now = await judgeAgain(planned, execution);
        if (!now) return { removal };
        removal = now;
      } else if (!(await patience.outlastsWebhook(error, removal, execution.settings.pruneTimeout, () => undefined))) {
        const verb = removal.action === 'keep' ? 'unmark' : 'delete';
        throw isRejection(error) ? new UserError(`The server refuses to ${verb} it: ${error.message}`) : error;
      }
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
  const lastRank = steps.reduce((last, { rank }) => Math.max(last, rank), -Infinity);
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
    const needsOperator = isCustom(removal.id) || removal.earlyRank === DeletionRank.definitionInUse;
    const mustWait = execution.settings.wait || awaited.has(key) || (needsOperator && rank < lastRank);
    const succeeded = await execution.attempt(removal, () => pruneOne(removal, mustWait, execution));
    if (!succeeded) failedRank = Math.min(failedRank, rank);
    return succeeded;
  };
  await new Scheduler((step, { blockedBy }) => perform(step, blockedBy)).run(steps);
}
