// The places where a status keeps conditions about the object as a whole.
import { at, isList, isRecord, listAt, recordAt, textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { UNOBSERVED, UNREPORTED, type Health } from '../health.js';
import { conditionsIn, observedGenerationIn } from '../status.js';
import { SUMMARIES } from './condition.js';
import { ownConditionSignals } from './conditions.js';
import { soundsBad } from './vocabulary.js';

/** Gateway API reports for each parent, listener or ancestor. */
function parentsOf(object: KubeObject): unknown[] {
  return Object.entries(recordAt(object, 'status'))
    .filter(([field]) => /^(parents|listeners|ancestors|ingress)$/.test(field))
    .flatMap(([, parts]) => (isList(parts) ? parts.filter(isRecord) : []));
}

function isNamedInSpec({ spec }: KubeObject, parent: unknown): boolean {
  const isSame = (ref: unknown): boolean =>
    ['name', 'sectionName', 'port'].every((field) => at(ref, field) === at(parent, 'parentRef', field)) &&
    [undefined, at(parent, 'parentRef', 'namespace')].includes(at(ref, 'namespace'));
  return listAt(spec, 'parentRefs').some(isSame);
}

function parentSignals(object: KubeObject): Health[] {
  const entries = parentsOf(object).map((parent) => {
    const controller = textAt(parent, 'controllerName');
    const isOnlyClaimed = controller !== undefined && conditionsIn(parent).length === 0;
    return { parent, controller, signals: isOnlyClaimed ? [UNREPORTED] : ownConditionSignals(object, parent) };
  });
  const current = entries.filter(({ signals }) => signals[0] !== UNOBSERVED);
  // An old entry stays for good if the spec no longer names its parent, or if its controller has moved on without it.
  const awaited = entries.filter(
    ({ parent, controller }) =>
      isNamedInSpec(object, parent) && current.every((each) => each.controller !== controller),
  );
  return (current.length > 0 ? [...current, ...awaited] : entries).flatMap(({ signals }) => signals);
}

/** Crossplane's `Synced` says only that the cloud was reached, and ACK writes its record before its conditions. */
function lacksCloudVerdict(object: KubeObject): boolean {
  const { status } = object;
  if (at(status, 'atProvider') !== undefined) return !hasSummary(object);
  return at(status, 'ackResourceMetadata') !== undefined && conditionsIn(status).length === 0;
}

/** What each of the object's conditions says, the summary first. */
export function conditionSignals(object: KubeObject): Health[] {
  // Cluster API keeps the conditions of its next version in a field with that version's name.
  const versions = Object.entries(recordAt(object, 'status')).filter(([field]) => /^v\d+(alpha|beta)\d+$/.test(field));
  const holders = [object.status, ...versions.map(([, holder]) => holder)];
  return [
    ...holders.flatMap((holder) => ownConditionSignals(object, holder)),
    ...parentSignals(object),
    ...(lacksCloudVerdict(object) ? [UNREPORTED] : []),
  ];
}

/** True for conditions that are there, or about to be, unless they are all of faults that the object does not have. */
export function awaitsVerdict(object: KubeObject): boolean {
  return [object.status, ...parentsOf(object)].some((holder) => {
    const conditions = conditionsIn(holder);
    const reportsOnlyFaults = conditions.length > 0 && conditions.every(({ type }) => soundsBad(type));
    return isList(at(holder, 'conditions')) && !reportsOnlyFaults;
  });
}

export function hasSummary({ status }: KubeObject): boolean {
  return conditionsIn(status).some(({ type }) => SUMMARIES.includes(type));
}

/** True when the status says which generation it is about. */
export function namesGeneration(object: KubeObject): boolean {
  const conditions = [object.status, ...parentsOf(object)].flatMap(conditionsIn);
  return [object.status, ...conditions.map(({ raw }) => raw)].some((each) => observedGenerationIn(each) !== undefined);
}
