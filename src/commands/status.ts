import { describeInventory } from '../inventory/inventory.js';
import { isRejection } from '../kube/errors.js';
import type { Resource } from '../kube/resources.js';
import { UserError } from '../model/errors.js';
import type { Outcome } from '../model/events.js';
import type { ObjectId } from '../model/identity.js';
import type { Diagnosis, Status } from '../model/report.js';
import { isChange } from '../model/result.js';
import { COMPLETED_AND_REMOVED, readLive } from '../plan/applies/plan-object.js';
import { isPlanned, type Apply, type Change, type Removal } from '../plan/change.js';
import type { PlanContext } from '../plan/context.js';
import { isStoppedByInvalid } from '../plan/guards.js';
import type { Plan } from '../plan/plan.js';
import { deletionOf } from '../plan/removals/leftovers.js';
import { changesOf, reportOf, reportPlan } from '../plan/report.js';
import { Waiter } from '../wait/waiter.js';
import { planFor } from './planning.js';
import type { Session } from './session.js';

interface Condition {
  status: Status;
  message: string;
  diagnosis?: Diagnosis;
}

/** Without manifests there is nothing to differ from, so each entry of the inventory is only looked at. */
async function lookAt(id: ObjectId, { catalog: { discovery }, live }: PlanContext): Promise<Change> {
  const resource = discovery.find(id.group, id.kind);
  const entry: Removal = { ...deletionOf(id, undefined, resource), action: 'none' };
  if (!resource) return { ...entry, message: 'The cluster does not serve its kind.' };
  try {
    return { ...entry, live: await live.read({ ...entry, resource }) };
  } catch (error) {
    if (!isRejection(error)) throw error;
    return { ...entry, message: `It cannot be read: ${error.message}` };
  }
}

function resourceOf(change: Change | Apply | Removal): Resource | undefined {
  if ('declared' in change) return change.declared.servedAs;
  return 'resource' in change ? change.resource : undefined;
}

async function conditionOf(change: Change | Apply, { context }: Plan, waiter: Waiter): Promise<Condition> {
  const { key, status, message } = change;
  const isApply = 'declared' in change;
  // A hook that is still due may have failed, and its Job then says why.
  const isDueHook = isApply && change.dormant && status === 'skipped';
  const live = isDueHook ? await readLive(change.declared, context) : change.live;
  const resource = resourceOf(change);
  if (live && resource && (isPlanned(change) || isDueHook)) return waiter.inspect(resource, live);
  if (!isPlanned(change)) return { status, message };
  if (isApply && change.dormant) return { status: 'ready', message };
  if (!isApply && !message && context.inventory.completed.has(key))
    return { status: 'ready', message: COMPLETED_AND_REMOVED };
  return { status: 'failed', message: (!isApply || change.drifted ? message : '') || 'It is missing.' };
}

/** Shows each object's health, the last run and, given manifests, drift. It writes nothing. */
export async function status(given: Session): Promise<Outcome> {
  const { cluster, assess, redactor, signal, emit, store } = given;
  const hasManifests = given.settings.manifests.length > 0;
  const settings = { ...given.settings, prune: hasManifests && given.settings.prune };
  const plan = await planFor({ ...given, settings }, { willWrite: false, comingNamespaces: new Set() });
  const { exists, terminating, entries, history } = plan.context.inventory;
  const inventory = describeInventory(store.address);
  if (!exists) throw new UserError(`There is no ${inventory}: nothing is deployed under that name in that namespace.`);
  if (terminating) emit({ type: 'warning', message: `The ${inventory} is being deleted.` });

  const changes = hasManifests
    ? changesOf(plan)
    : await Promise.all([...entries.values()].map((id) => lookAt(id, plan.context)));
  emit({ type: 'planned', plan: { ...reportPlan(plan), planId: '', objects: changes.map(reportOf) } });
  if (history.lastRun) emit({ type: 'last-run', record: history.lastRun });

  const waiter = new Waiter({ cluster, assess, settings, redactor, signal, emit });
  const isUnhealthy = async (change: Change): Promise<boolean> => {
    const { status, message, diagnosis } = await conditionOf(change, plan, waiter);
    emit({ type: 'settled', id: change.id, status, message, diagnosis });
    return status === 'failed';
  };
  const unhealthy = await Promise.all(changes.map(isUnhealthy)).finally(() => waiter.close());
  const hasDrift = changes.some((change) => isPlanned(change) && (isChange(change) || change.drifted));
  return unhealthy.includes(true) || hasDrift || isStoppedByInvalid(plan) ? 'failed' : 'succeeded';
}
