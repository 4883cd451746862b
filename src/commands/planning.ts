import { isAbsolute, posix, relative } from 'node:path';
import {
  describeRunner,
  otherManifestsRefusal,
  otherRepositoryRefusal,
  outdatedRefusal,
} from '../inventory/history.js';
import { describeInventory, type Inventory } from '../inventory/inventory.js';
import { UserError } from '../model/errors.js';
import type { KubeObject } from '../model/object.js';
import type { PlanReport } from '../model/report.js';
import { isChange } from '../model/result.js';
import type { PlanRequest } from '../plan/context.js';
import { isStoppedByInvalid, objectionTo } from '../plan/guards.js';
import { makePlan, type Plan } from '../plan/plan.js';
import { reportPlan, warningsOf } from '../plan/report.js';
import { Sources } from '../plan/declaring/sources.js';
import { lookupIn } from '../plan/applies/values.js';
import type { Identified } from '../plan/change.js';
import type { Session } from './session.js';

type Circumstances = Pick<PlanRequest, 'willWrite' | 'comingNamespaces'> &
  Partial<Pick<PlanRequest, 'freshNamespaces'>>;

export function planFor(session: Session, circumstances: Circumstances): Promise<Plan> {
  const { cluster, settings, redactor, assess, namespace, destroying, set, store } = session;
  const { freshNamespaces = new Set<string>() } = circumstances;
  const readInventory = async (): Promise<Inventory> => {
    const inventory = await store.read();
    // Another run has got there first, so what is in the Namespace is no longer new.
    if (inventory.exists) freshNamespaces.clear();
    return inventory;
  };
  const request = { cluster, settings, redactor, assess, namespace, destroying, ...circumstances, freshNamespaces };
  return makePlan(request, set, store.address, readInventory);
}

/** The `manifests` entries, spelt so that two runs that mean the same place agree. */
export function manifestEntriesOf({ settings, host }: Session): string[] {
  return settings.manifests
    .filter((entry) => !entry.startsWith('!'))
    .map((entry) => {
      if (entry.startsWith('oci://')) return entry.replace(/(:[^:/@]+)?(@[^/]+)?$/, '');
      const path = isAbsolute(entry) ? relative(host.workspace, entry) : entry;
      return posix.normalize(path.replaceAll('\\', '/')).replace(/(?<=.)\/$/, '');
    });
}

/** The refusals that keep one deploy from undoing another. */
function objectionFromHistory(plan: Plan, session: Session): string | undefined {
  const { settings, host, destroying } = session;
  const { inventory, willWrite } = plan.context;
  const { history } = inventory;
  const isRepair = settings.command === 'reconcile';
  if (inventory.terminating && !destroying) {
    return `The ${describeInventory(inventory.address)} is being deleted. Run destroy, or reconcile with finalizer: true, to finish that.`;
  }
  const outdated = willWrite && !isRepair ? outdatedRefusal(history, host.runner) : undefined;
  if (outdated || settings.inventoryPolicy === 'AdoptAll') return outdated;
  const mayBeAnother = !destroying && plan.removals.some(isChange);
  return (
    otherRepositoryRefusal(history, host.runner) ??
    (mayBeAnother ? otherManifestsRefusal(history, manifestEntriesOf(session)) : undefined)
  );
}

/** An output that names an object outside the manifests would otherwise fail only after the deploy. */
function objectionToOutputs(plan: Plan, { set, namespace }: Session): string | undefined {
  if (set.outputSources.length === 0 || plan.applies.some(({ declared }) => declared.manifest.pending?.countUnknown))
    return undefined;
  const sources = new Sources([...plan.applies, ...plan.rejected]);
  const outsider = set.outputSources.map((selector) => sources.find(selector, namespace)).find(({ key }) => !key);
  return outsider && `The input outputs reads ${outsider.name}, which is not in the manifests.`;
}

export interface Verdict {
  report: PlanReport;
  /** False when invalid objects or an objection stop the run. */
  mayProceed: boolean;
  objection: string | undefined;
}

export function vet(plan: Plan, session: Session): Verdict {
  const isInvalid = isStoppedByInvalid(plan);
  const objection =
    objectionFromHistory(plan, session) ??
    (isInvalid ? undefined : (objectionTo(plan) ?? objectionToOutputs(plan, session)));
  return { report: reportPlan(plan), mayProceed: !isInvalid && !objection, objection };
}

/** Shows the plan, and throws its objection if it has one. Gives whether it may be carried out. */
export function present(plan: Plan, { report, mayProceed, objection }: Verdict, { emit, host }: Session): boolean {
  const { lastDeploy, lastWorkflow } = plan.context.inventory.history;
  const isOwnRoutine = !host.runner.runId && !lastWorkflow && lastDeploy?.actor === host.runner.actor;
  if (lastDeploy && !lastDeploy.runId && !isOwnRoutine && plan.context.settings.command !== 'reconcile') {
    emit({
      type: 'warning',
      message: `This overwrites the last deploy, which was made by ${describeRunner(lastDeploy)}.`,
    });
  }
  const { inventory, destroying } = plan.context;
  // It succeeds, so a mistyped name or a forgotten namespace would otherwise pass for a destroy.
  if (destroying && !inventory.exists && plan.removals.length === 0) {
    emit({
      type: 'note',
      message: `There is no ${describeInventory(inventory.address)}, so there is nothing to destroy.`,
    });
  }
  for (const warning of warningsOf(plan)) emit({ type: 'warning', ...warning });
  emit({ type: 'planned', plan: mayProceed ? report : { ...report, planId: '' } });
  if (objection) throw new UserError(objection);
  return mayProceed;
}

export function valuesOf(
  { set, namespace }: Session,
  objects: Identified[],
  objectOf: (key: string) => KubeObject | undefined,
): Record<string, unknown> {
  const sources = new Sources(set.outputSources.length > 0 ? objects : []);
  return set.outputs(lookupIn(sources, namespace, objectOf));
}
