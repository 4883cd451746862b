import { runsIn, type HookPhase } from '../helm/hooks.js';
import { BINDING_KINDS, holdsData, isKind } from '../kube/kinds.js';
import { podTemplatesOf } from '../kube/pods.js';
import { serviceAccountKey, serviceAccountKeysOf } from '../kube/references.js';
import { UserError } from '../model/errors.js';
import { nameOf } from '../model/object.js';
import { deletionOf, isHook, isPlanned, rankOf, type Apply, type Plan } from '../plan/index.js';
import { deleteObject, waitUntilGone } from './delete.js';
import type { Execution } from './execution.js';
import { waitForOldPods } from './old-pods.js';

/** The hooks that are due in a phase, by weight, then by name, then by kind, as Helm runs them. */
export function hooksDueIn(phase: HookPhase, { applies, isInstall }: Plan): Apply[] {
  const weightOf = ({ declared }: Apply): number => declared.options.hook?.weight ?? 0;
  const byName = (a: Apply, b: Apply): number => Number(a.id.name > b.id.name) - Number(a.id.name < b.id.name);
  return applies
    .filter((one) => runsIn(one.declared.options.hook, phase, isInstall) && isPlanned(one) && one.type !== 'not-due')
    .sort((a, b) => weightOf(a) - weightOf(b) || byName(a, b) || rankOf(a.id) - rankOf(b.id));
}

/** Gives whether it is gone. A hook that stays behind is no reason to fail the deploy. */
async function deleteHook({ id, key, declared }: Apply, execution: Execution): Promise<boolean> {
  const object = execution.objects.get(key);
  if (!object || holdsData(id)) return false;
  try {
    const { change, terminating } = await deleteObject(
      deletionOf(object, declared.resource, 'hook-delete-policy'),
      execution,
    );
    if (terminating) await waitUntilGone(declared.resource, terminating, execution);
    return change.type === 'delete';
  } catch (error) {
    if (execution.clients.signal.aborted || !(error instanceof UserError)) throw error;
    execution.clients.emit({
      type: 'warning',
      message: `The hook ${nameOf(id)} could not be deleted: ${error.message}`,
    });
    return false;
  }
}

/** Runs the hooks of a phase one at a time, until one fails, and then deletes those whose delete policy asks for it. */
export async function runHooks(
  phase: HookPhase,
  execution: Execution,
  run: (hook: Apply) => Promise<void>,
): Promise<void> {
  const { plan, transaction } = execution;
  const hooks = hooksDueIn(phase, plan);
  const kind = plan.policy.isDestroy ? 'delete-hooks' : 'hooks';
  if (hooks.length > 0) execution.clients.emit({ type: 'phase', phase: `${phase}-${kind}` });
  if (phase === 'post' && hooks[0]) await waitForOldPods(hooks[0], execution);
  if (execution.hasFailed) return;
  const runsAgain = ({ declared }: Apply): boolean =>
    phase === 'pre' && runsIn(declared.options.hook, 'post', plan.isInstall);
  const toDelete: Apply[] = [];
  for (const hook of hooks) {
    await run(hook);
    const { deleteOnFailure, deleteOnSuccess } = hook.declared.options.hook ?? {};
    if (execution.hasFailed ? deleteOnFailure : deleteOnSuccess) toDelete.push(hook);
    if (runsAgain(hook)) transaction.setCompleted(hook.key, undefined);
    if (execution.hasFailed) break;
  }
  // Only now, as a later hook may run under an earlier one's ServiceAccount.
  for (const hook of toDelete.toReversed()) {
    const isGone = await deleteHook(hook, execution);
    if (isGone && (!runsAgain(hook) || execution.hasFailed))
      transaction.remove(hook.key, execution.objects.get(hook.key), { keepCompletion: true });
  }
}

/**
 * What a hook, or a workload that it depends on, needs without naming it: the bindings of its ServiceAccount, and the
 * Services that select its pods.
 */
export function hookDependenciesOf(workload: Apply, applies: readonly Apply[]): string[] {
  const { namespace } = workload.id;
  return podTemplatesOf(workload.wholeBody).flatMap(({ spec, labels }) => {
    const serviceAccount = serviceAccountKey(namespace, spec.serviceAccountName || spec.serviceAccount || 'default');
    const isNeeded = ({ id, wholeBody: other }: Apply): boolean => {
      if (isKind(other, ...BINDING_KINDS)) return serviceAccountKeysOf(other).includes(serviceAccount);
      // Many charts give a hook the labels of the application, whose Service must not change before it.
      if (isHook(workload) || !isKind(other, 'Service') || id.namespace !== namespace) return false;
      const selector = Object.entries(other.spec?.selector ?? {});
      return selector.length > 0 && selector.every(([key, value]) => labels[key] === value);
    };
    return applies.filter(isNeeded).map(({ key }) => key);
  });
}
