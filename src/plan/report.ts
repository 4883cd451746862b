import type { Notice } from '../model/events.js';
import { nameOf } from '../model/identity.js';
import { digestOf } from '../model/json.js';
import type { ObjectReport, PlanReport } from '../model/report.js';
import { isChange } from '../model/result.js';
import { isHook, isPlanned, type Change, type Removal } from './change.js';
import type { Plan } from './plan.js';

function fingerprintOf(change: Change): string | undefined {
  if (!isPlanned(change) || !isChange(change)) return undefined;
  // Whether a hook's last Job is still there is up to its time to live.
  return digestOf([change.key, isHook(change) ? 'run' : change.action, change.substance]).slice(0, 16);
}

export function reportOf(change: Change): ObjectReport {
  const { id, source, action, status, message, diff, check, adopted, drifted } = change;
  const flags = { ...(adopted && { adopted }), ...(drifted && { drifted }), ...(isHook(change) && { hook: true }) };
  return { ...id, source, action, status, message, diff, check, ...flags, fingerprint: fingerprintOf(change) };
}

/** In the order of the manifests' files, then the leftovers. */
export function changesOf({ applies, rejected, removals }: Plan): Change[] {
  const place = ({ source }: Change): string => `${source?.file}\0${`${source?.line}`.padStart(9)}`;
  const declared = [...applies, ...rejected].sort((a, b) => (place(a) < place(b) ? -1 : 1));
  return [
    ...declared,
    ...applies.flatMap(({ evictions = [] }) => evictions),
    ...removals.filter((removal) => !removal.uncounted || !isPlanned(removal)),
  ];
}

/** The same for two plans exactly when they make the same changes to the same inventory. */
function planIdOf(plan: Plan, objects: ObjectReport[]): string {
  const { destroying, inventory } = plan.context;
  const uncounted = plan.removals.filter((removal) => removal.uncounted).map(reportOf);
  const fingerprints = [...objects, ...uncounted].flatMap(({ fingerprint }) => fingerprint ?? []);
  return digestOf([inventory.address, destroying, fingerprints.sort()]).slice(0, 16);
}

export function reportPlan(plan: Plan): PlanReport {
  const objects = changesOf(plan).map(reportOf);
  const { inventory, destroying, forbidden } = plan.context;
  return {
    planId: planIdOf(plan, objects),
    objects,
    estimate: forbidden.size > 0,
    newInventory: !inventory.exists && !destroying,
  };
}

function warningOn(removal: Removal, plan: Plan): string[] {
  const { id, action, message, release, uncounted } = removal;
  if (uncounted && action === 'delete')
    return [`${nameOf(id)}, which create-namespace made, is deleted with all that it holds.`];
  const { destroying, settings } = plan.context;
  const isUnasked =
    action === 'keep' && (destroying ? release === 'stay' && !removal.guarded : release === 'stay' && settings.prune);
  return isUnasked ? [`${nameOf(id)}: ${message}`] : [];
}

export function warningsOf(plan: Plan): Notice[] {
  return [
    ...plan.warnings,
    ...plan.removals.flatMap((removal) => warningOn(removal, plan)).map((message) => ({ message })),
  ];
}
