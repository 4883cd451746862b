import { keyOf, nameOf } from '../model/identity.js';
import { toJson } from '../model/json.js';
import type { ObjectReport, PlanReport } from '../model/report.js';
import { listed } from '../model/words.js';

/** A plan that was approved. Of one given by its ID, nothing else is known. */
export type Approval = Pick<PlanReport, 'planId'> & Partial<Pick<PlanReport, 'objects'>>;

function changesByKey(objects: ObjectReport[]): Map<string, ObjectReport> {
  return new Map(objects.filter(({ fingerprint }) => fingerprint).map((object) => [keyOf(object), object]));
}

function describeDifference(approved: ObjectReport | undefined, now: ObjectReport): string {
  if (!approved) return `${nameOf(now)} (${now.action}) was not in it`;
  if (approved.action !== now.action) return `${nameOf(now)} was to ${approved.action} and now is to ${now.action}`;
  const describe = ({ diff }: ObjectReport): Map<string, string> =>
    new Map(diff.filter(({ op }) => op !== 'extra').map(({ path, before, after }) => [path, toJson([before, after])]));
  const [then, current] = [describe(approved), describe(now)];
  const fields = [...new Set([...then.keys(), ...current.keys()])].filter(
    (path) => then.get(path) !== current.get(path),
  );
  return fields.length > 0 ? `${nameOf(now)} differs in ${listed(fields)}` : `${nameOf(now)} is not as it was`;
}

/** How the plan departs from the approved one, as a clause. Undefined when it makes the same changes. */
export function departureFrom(approval: Approval, plan: PlanReport): string | undefined {
  if (approval.planId === plan.planId) return undefined;
  const byId = `its ID is ${plan.planId}, not ${approval.planId}`;
  if (!approval.objects) return byId;

  const [approved, current] = [changesByKey(approval.objects), changesByKey(plan.objects)];
  const unapproved = [...current].filter(([key, { fingerprint }]) => approved.get(key)?.fingerprint !== fingerprint);
  const missing = [...approved].filter(([key]) => !current.has(key)).map(([, object]) => object);
  // An estimate may see a change where the server sees none.
  const lacking = missing.filter(({ check, action }) => check !== 'estimated' || action !== 'update');
  const departures = [
    ...unapproved.map(([key, object]) => describeDifference(approved.get(key), object)),
    ...lacking.map((object) => `${nameOf(object)} is no longer to ${object.action}`),
  ];
  if (departures.length > 0) return listed(departures, 10);
  return missing.length > 0 ? undefined : byId;
}
