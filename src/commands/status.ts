import type { ObjectResult } from '../applier/execution.js';
import { isStoppedByInvalid } from '../deploy/guards.js';
import { planFor, type Planned } from '../deploy/planning.js';
import { describeInventory } from '../inventory/inventory.js';
import { isRejection } from '../kube/errors.js';
import { UserError } from '../model/errors.js';
import type { Outcome } from '../model/events.js';
import { keyOf, type ObjectId } from '../model/identity.js';
import type { ObjectReport } from '../model/report.js';
import { isChange } from '../model/result.js';
import {
  changesOf,
  COMPLETED_AND_REMOVED,
  isApply,
  isPlanned,
  policyOf,
  reportOf,
  type Change,
  type Planner,
} from '../plan/index.js';
import { storeOf, type Session } from '../session/session.js';
import { Waiter } from '../wait/waiter.js';

/** An object as `status` lists it, and the way to learn its health. */
interface Listed {
  report: ObjectReport;
  inspect: (waiter: Waiter) => Promise<ObjectResult> | ObjectResult;
}

/** Without manifests there is nothing to differ from, so each entry of the inventory is only looked at. */
async function listEntry(id: ObjectId, { planner, plan }: Planned): Promise<Listed> {
  const report: ObjectReport = { ...id, action: 'none', status: 'planned', message: '', diff: [] };
  const failing = (message: string): Listed => ({ report, inspect: () => ({ status: 'failed', message }) });
  try {
    const { resource, live } = (await planner.read(id)) ?? {};
    if (!resource) return failing('The cluster does not serve its kind.');
    if (live) return { report, inspect: (waiter) => waiter.inspect(resource, live) };
    if (!plan.inventory.completed.has(keyOf(id))) return failing('It is missing.');
    return { report, inspect: () => ({ status: 'ready', message: COMPLETED_AND_REMOVED }) };
  } catch (error) {
    if (!isRejection(error)) throw error;
    return failing(`It cannot be read: ${error.message}`);
  }
}

function listChange(change: Change, planner: Planner): Listed {
  const { status, message } = change;
  const inspect = async (waiter: Waiter): Promise<ObjectResult> => {
    // A hook that is still due may have failed, and its Job then says why.
    const isDueHook = change.type === 'not-due' && status === 'skipped';
    const exists = isPlanned(change) && (change.live ?? (change.type === 'create' && change.terminating));
    const { resource, live } = ((exists || isDueHook) && (await planner.read(change.id))) || {};
    if (resource && live) return waiter.inspect(resource, live);
    if (!isPlanned(change)) return { status, message };
    if (change.type === 'not-due') return { status: 'ready', message };
    return { status: 'failed', message: isApply(change) && !change.drifted ? 'It is missing.' : message };
  };
  return { report: reportOf(change), inspect };
}

/** Shows each object's health, the last run and, given manifests, drift. It writes nothing. */
export async function status(session: Session): Promise<Outcome> {
  const { cluster, settings, assess, redactor, signal, emit } = session;
  const planned = await planFor(session, policyOf('status', settings, { isPreview: true }), storeOf(session));
  const { plan, planner } = planned;
  const { exists, terminating, entries, history } = plan.inventory;
  const inventory = describeInventory(session.address);
  if (!exists) throw new UserError(`There is no ${inventory}: nothing is deployed under that name in that namespace.`);
  if (terminating) emit({ type: 'warning', message: `The ${inventory} is being deleted.` });

  const listed =
    settings.manifests.length > 0
      ? changesOf(plan).map((change) => listChange(change, planner))
      : await Promise.all([...entries.values()].map((id) => listEntry(id, planned)));
  const objects = listed.map(({ report }) => report);
  emit({ type: 'planned', plan: { planId: '', objects, estimate: plan.isEstimate, newInventory: false } });
  if (history.lastRun) emit({ type: 'last-run', record: history.lastRun });

  const waiter = new Waiter({ cluster, assess, settings, redactor, signal, emit });
  const isUnhealthy = async ({ report, inspect }: Listed): Promise<boolean> => {
    const { status, message, diagnosis } = await inspect(waiter);
    emit({ type: 'settled', id: report, status, message, diagnosis });
    return status === 'failed';
  };
  const unhealthy = await Promise.all(listed.map(isUnhealthy)).finally(() => waiter.close());
  const hasDrift = objects.some((object) => object.status === 'planned' && (isChange(object) || object.drifted));
  return unhealthy.includes(true) || hasDrift || isStoppedByInvalid(plan) ? 'failed' : 'succeeded';
}
