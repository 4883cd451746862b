import { ONLY_IF_ABSENT, retryOnConflict, type Attempt, type Cluster } from '../cluster/api.js';
import { isRejection } from '../kube/errors.js';
import { UserError } from '../model/errors.js';
import type { KubeObject } from '../model/object.js';
import { deletionOf, describeRejection, isPlanned, type Apply, type Policy, type Replace } from '../plan/index.js';
import { Managers } from '../ssa/managers.js';
import { deleteObject, waitUntilGone } from './delete.js';
import type { Execution } from './execution.js';
import { retry } from './retry.js';

export function timeoutOf({ declared }: Apply, { reconcileTimeout }: Policy): number {
  return declared.options.timeout ?? reconcileTimeout;
}

/**
 * The write succeeds only if the object is still as it was planned from: absent, or of that UID and version. Without
 * the UID, an update of an object that has been deleted would create it.
 */
async function sendApply(apply: Apply, isContended: boolean, cluster: Cluster): Promise<KubeObject> {
  const { declared, id, body } = apply;
  let preconditions: { uid?: string; resourceVersion?: string } = { resourceVersion: ONLY_IF_ABSENT };
  if (apply.type === 'update') {
    let { live } = apply;
    if (!apply.needsWrite) return live;
    if (apply.fieldsToAdopt) {
      live = await cluster.patch(declared.resource, id, [
        { op: 'replace', path: '/metadata/resourceVersion', value: live.metadata.resourceVersion },
        { op: 'add', path: '/metadata/managedFields', value: new Managers(live).entriesAfter(apply.fieldsToAdopt) },
      ]);
    }
    preconditions = {
      uid: live.metadata.uid,
      resourceVersion: isContended ? undefined : live.metadata.resourceVersion,
    };
  }
  const metadata = { ...body.metadata, ...preconditions };
  return (await cluster.apply(declared.resource, { ...body, metadata }, { force: true })).object;
}

/** Deletes the object, and gives the creation that takes its place. */
async function deleteToReplace(replace: Replace, execution: Execution): Promise<Apply> {
  const { declared, live, wholeBody } = replace;
  const { change, terminating } = await deleteObject(deletionOf(live, declared.resource, 'replace'), execution);
  if (change.type !== 'delete') throw new UserError(`It changed after the plan was made. ${change.message}`);
  if (terminating) await waitUntilGone(declared.resource, terminating, execution);
  return { ...replace, type: 'create', live: undefined, body: wholeBody };
}

/** Creates, updates or replaces one object, and gives it as the server then has it. */
export async function applyObject(
  planned: Apply,
  execution: Execution,
  onWebhookDown: () => void,
): Promise<KubeObject> {
  const { cluster, planner, transaction, policy, clients } = execution;
  const { declared, key } = planned;
  let apply = planned;
  const send = async ({ isRepeat, isContended }: Attempt): Promise<KubeObject> => {
    // Ownership, autoscaling and placeholders are decided again from what is there now.
    if (isRepeat) apply = await planner.replan(apply, 'conflict');
    if (!isPlanned(apply)) throw new UserError(`It changed after the plan was made. ${apply.message}`);
    const before = planned.action !== 'create' && planned.live ? planned.live : apply.adopted ? apply.live : undefined;
    return execution.write(planned, before, () => transaction.send(key, () => sendApply(apply, isContended, cluster)));
  };

  try {
    await execution.waiter.prepare(declared.resource, planned.body);
    if (planned.type === 'replace') apply = await deleteToReplace(planned, execution);
    return await retry(planned, execution, { timeout: timeoutOf(planned, policy), onWebhookDown }, () =>
      retryOnConflict(send),
    );
  } catch (error) {
    throw isRejection(error) ? new UserError(describeRejection(error, planned, clients.redactor)) : error;
  }
}
