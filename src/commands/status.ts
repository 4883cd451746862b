import { Waiter } from '../applier/wait/waiter.js';
import type { Resource } from '../cluster/api.js';
import { describeInventory } from '../inventory/inventory.js';
import { UserError } from '../model/errors.js';
import type { Outcome } from '../model/events.js';
import type { Status } from '../model/report.js';
import { isChange } from '../model/result.js';
import { isPlanned, type Apply, type Change, type Removal } from '../plan/change.js';
import { deletionOf } from '../plan/leftovers.js';
import type { Plan } from '../plan/plan.js';
import { changesOf, reportOf, reportPlan } from '../plan/report.js';
import { planFor } from './planning.js';
import type { Session } from './session.js';

function resourceOf(change: Change | Apply | Removal): Resource | undefined {
  if ('declared' in change) return change.declared.servedAs;
  return 'resource' in change ? change.resource : undefined;
}

/** Without manifests there is nothing to differ from, so each entry of the inventory is only looked at. */
function entriesOf({ removals, forgotten, context }: Plan): Change[] {
  const gone = forgotten
    .flatMap((key) => context.inventory.entries.get(key) ?? [])
    .map((id) => deletionOf(id, undefined, undefined));
  return [...removals, ...gone].map((entry) => ({
    ...entry,
    action: 'none',
    message: 'release' in entry && !entry.live ? entry.message : '',
  }));
}

/** Shows each object's health, the last run and, given manifests, drift. It writes nothing. */
export async function status(given: Session): Promise<Outcome> {
  const { cluster, assess, redactor, signal, emit, store } = given;
  const hasManifests = given.settings.manifests.length > 0;
  const settings = { ...given.settings, hooks: false, prune: hasManifests && given.settings.prune };
  const plan = await planFor({ ...given, settings }, { willWrite: false, comingNamespaces: new Set() });
  const { inventory } = plan.context;
  if (!inventory.exists)
    throw new UserError(`There is no ${describeInventory(store.address)}: nothing has been deployed under that name.`);

  const changes = hasManifests ? changesOf(plan) : entriesOf(plan);
  emit({ type: 'planned', plan: { ...reportPlan(plan), planId: '', objects: changes.map(reportOf) } });
  if (inventory.history.lastRun) emit({ type: 'last-run', record: inventory.history.lastRun });

  const waiter = new Waiter({ cluster, assess, settings, redactor, signal, emit });
  const inspect = async (change: Change): Promise<Status> => {
    const { id, key, live } = change;
    if (!isPlanned(change)) return change.status;
    const resource = resourceOf(change);
    const isFinished = 'dormant' in change || (!hasManifests && inventory.completed.has(key));
    const absent = isFinished
      ? { status: 'ready' as const, message: change.message }
      : { status: 'failed' as const, message: change.message || 'It is missing.' };
    const { status, message, diagnosis } =
      live && resource ? await waiter.inspect(resource, live) : { ...absent, diagnosis: undefined };
    emit({ type: 'settled', id, status, message, diagnosis });
    return status;
  };
  const statuses = await Promise.all(changes.map(inspect)).finally(() => waiter.close());
  const isUnhealthy = statuses.some(
    (one) => one === 'failed' || (one === 'invalid' && settings.validationPolicy === 'ExitEarly'),
  );
  return isUnhealthy || changes.some((change) => isChange(change) || change.drifted) ? 'failed' : 'succeeded';
}
