import { retryOnConflict, type Attempt, type DeleteOptions } from '../cluster/api.js';
import { hasCode, isRejection } from '../kube/errors.js';
import { isKind, type Resource } from '../kube/kinds.js';
import { UserError } from '../model/errors.js';
import { Annotation, keyOf, Label, type KubeObject, type OwnerReference } from '../model/object.js';
import { isRecreatedHook, type Deletion, type Orphan, type Prune } from '../plan/index.js';
import { ObjectFailure, type Execution } from './execution.js';
import { retry } from './retry.js';

interface DeleteResult {
  /** What became of the object. A guard may have kept it after all. */
  change: Prune;
  /** Set while the object is still being deleted. */
  terminating?: KubeObject;
}

const WITHOUT_OWNER = {
  annotations: {
    [Annotation.owner]: null,
    [Annotation.digest]: null,
    [Annotation.createdFor]: null,
    [Annotation.crdsFolder]: null,
  },
  labels: { [Label.inventory]: null },
};

/** A Job or a hook that may still be running must stay until its pods are gone, or the next would run beside them. */
function propagationOf(
  { id, cause, live, isFormerHook }: Deletion,
  { applies, clients, policy }: Execution,
): DeleteOptions['propagation'] {
  // An ephemeral cluster has no garbage collector, without which an orphaning deletion never ends.
  if (cause === 'volume-growth' && !policy.isEphemeral) return 'Orphan';
  const declared = applies.get(keyOf(id))?.declared;
  const runsAgain = cause !== 'prune' && (isKind(id, 'Job.batch') || (declared && isRecreatedHook(declared)));
  return (runsAgain || isFormerHook) && clients.assess(live).state !== 'ready' ? 'Foreground' : 'Background';
}

/**
 * The one function that deletes or orphans an object of a deploy. The guards are checked now, not taken from the plan.
 * The request names the UID and the version that they saw, so the server answers 409 if the object has changed since;
 * it is then read and checked again. With `gcOwner`, the deletion is left to the garbage collector once that goes.
 */
export async function deleteObject(
  planned: Deletion | Orphan,
  execution: Execution,
  gcOwner?: OwnerReference,
): Promise<DeleteResult> {
  const { cluster, planner, policy } = execution;
  const { id } = planned;
  const { uid = '' } = planned.live.metadata;

  const onWait = (message: string): void => {
    execution.sightings.waitedUntil = performance.now();
    execution.clients.emit({ type: 'waiting', id, message });
  };

  const send = async ({ isRepeat, isContended }: Attempt): Promise<DeleteResult> => {
    const change = await planner.checkDeletion(planned, { readAgain: isRepeat, seen: execution.objects, onWait });
    if (!change) {
      // It is gone, perhaps by an earlier attempt whose reply was lost.
      if (planned.type === 'delete') await execution.write(planned, planned.live, () => Promise.resolve());
      return { change: planned };
    }
    if (change.type !== 'delete' && change.type !== 'orphan') return { change };
    const resourceVersion = isContended ? undefined : change.live.metadata.resourceVersion;
    if (change.type === 'orphan' || gcOwner) {
      const metadata = change.type === 'orphan' ? WITHOUT_OWNER : { ownerReferences: [gcOwner] };
      // The garbage collector asks admission too, when nobody is left to hear a denial.
      if (change.type === 'delete') await cluster.delete(change.resource, { ...id, uid }, { dryRun: true });
      await cluster.patch(change.resource, id, { metadata: { uid, resourceVersion, ...metadata } });
      return { change };
    }
    const options = { propagation: propagationOf(change, execution) };
    const request = (): Promise<KubeObject | undefined> =>
      cluster.delete(change.resource, { ...id, uid, resourceVersion }, options);
    return { change, terminating: await execution.write(change, change.live, request) };
  };

  const isStale = (error: unknown): boolean => hasCode(error, 404, 409);
  return retry(planned, execution, { timeout: policy.pruneTimeout }, () =>
    execution.limitDeletes(() => retryOnConflict(send, isStale)),
  );
}

export async function waitUntilGone(
  resource: Resource,
  terminating: KubeObject,
  { waiter, sightings, policy }: Execution,
): Promise<void> {
  const result = await waiter.gone(resource, terminating, { timeout: policy.pruneTimeout });
  sightings.waitedUntil = performance.now();
  if (result.status !== 'done') throw new ObjectFailure(result);
}

/** Says what stopped a deletion that `deleteObject` threw for. */
export function explainDeleteError(error: unknown, { type }: Deletion | Orphan): unknown {
  return isRejection(error) ? new UserError(`The server refuses to ${type} it: ${error.message}`) : error;
}
