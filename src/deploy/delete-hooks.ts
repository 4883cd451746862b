// The hooks of each phase of a destroy are a small plan of their own, which is applied like any other.
import { Execution } from '../applier/execution.js';
import { pruneInOrder } from '../applier/prune.js';
import { applyAll } from '../applier/stages.js';
import { HelmAnnotation, type HookPhase } from '../helm/hooks.js';
import { CRD, isKind, namespaceKey } from '../kube/kinds.js';
import { annotationOf, nameOf, type ObjectId } from '../model/object.js';
import { deletionOf, DeletionRank, isPlanned, Rank, rankOf, SKIP_DELETE_HOOKS } from '../plan/index.js';
import type { Apply, Deletion, Plan, Prune } from '../plan/index.js';
import { record } from './record.js';

/** It runs nothing itself, and a later hook may use it: a ServiceAccount, a Role or a Secret. */
export function isConfiguration({ id }: { id: ObjectId }): boolean {
  return rankOf(id) <= Rank.configuration;
}

/**
 * The deletions that wait for the post-delete hooks. Helm never deletes hook objects or the CRDs of `crds/`, so a hook
 * may count on those. A CRD whose objects need their operator must still go before that does.
 */
export function neededByPostDeleteHooks({ prunes, deleteHooks: { pre, post } }: Plan): Prune[] {
  if (post.length === 0) return [];
  const isNeeded = ({ id, live, rank }: Deletion): boolean =>
    isKind(id, CRD)
      ? rank !== DeletionRank.crdInUse
      : isConfiguration({ id }) && annotationOf(live, HelmAnnotation.hook) !== undefined;
  const deletions = prunes.filter((prune) => prune.type === 'delete');
  const needed = new Set(deletions.filter(isNeeded));
  const namespaces = new Set([...needed, ...pre, ...post].map(({ id }) => namespaceKey(id.namespace)));
  return deletions.filter((deletion) => needed.has(deletion) || namespaces.has(deletion.key));
}

/** They are planned again first, as an earlier hook or a deletion may have changed their objects. */
export async function runDeleteHooks(phase: HookPhase, destroy: Execution): Promise<void> {
  const { plan, planner, transaction, clients } = destroy;
  if (destroy.hasFailed || plan.deleteHooks[phase].length === 0) return;
  const hooks = await planner.replanDeleteHooks(plan.deleteHooks[phase]);
  const execution = new Execution({ ...plan, ...hooks, prunes: [], absent: [] }, planner, transaction, clients);
  for (const hook of hooks.applies.filter((one) => !isPlanned(one)))
    execution.settle(hook, { status: 'failed', message: hook.message });
  try {
    if (!execution.hasFailed) {
      transaction.setDestroyStep(`${phase}-delete`);
      await record(execution);
      await applyAll(execution);
    }
    if (execution.hasFailed) await execution.confirmWrites();
  } finally {
    execution.waiter.close();
  }
  destroy.failures.push(...execution.failures);
  const [failure] = execution.failures;
  if (!failure) return;
  const effect = phase === 'pre' ? 'nothing is deleted' : 'the inventory stays';
  const message = `The ${phase}-delete hook ${nameOf(failure.id)} did not succeed, so ${effect}. The next destroy runs it again.`;
  clients.emit({ type: 'warning', message: `${message} ${SKIP_DELETE_HOOKS}` });
}

/** Deletes what is left of these hooks, under the usual guards. Gives the deletions. */
export async function deleteHookObjects(hooks: readonly Apply[], execution: Execution): Promise<Deletion[]> {
  const { planner, transaction } = execution;
  if (execution.hasFailed) return [];
  const byKey = new Map(hooks.map(({ key, declared }) => [key, declared]));
  const listed = [...byKey.values()].filter(({ key }) => transaction.inventory.entries.has(key));
  const read = await planner.readAgain(listed);
  const found = await Promise.all(
    listed.map(async (declared) => {
      const live = await read(declared);
      return live ? deletionOf(live, declared.resource, 'prune') : [];
    }),
  );
  await pruneInOrder(found.flat(), execution);
  return found.flat();
}
