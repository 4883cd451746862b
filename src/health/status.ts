import { at, isRecord, listAt, textAt } from '../model/json.js';
import { isOurEntry, type KubeObject } from '../model/object.js';

export interface Condition {
  type: string;
  /** Mostly `True`, `False` or `Unknown`. */
  status: string;
  reason: string;
  message: string;
  /** As the controller wrote it. */
  raw: unknown;
}

/** The `conditions` of a status, or of a part of one. Of several with one type, the latest counts. */
export function conditionsIn(holder: unknown): Condition[] {
  const latest = new Map<string, Condition>();
  const timeOf = (raw: unknown): string => textAt(raw, 'lastTransitionTime') ?? textAt(raw, 'lastUpdateTime') ?? '';
  for (const raw of listAt(holder, 'conditions').filter(isRecord)) {
    const type = textAt(raw, 'type');
    if (!type || timeOf(raw) < timeOf(latest.get(type)?.raw)) continue;
    const status = String(raw.status).replace(/^(true|false)$/, (word) => (word === 'true' ? 'True' : 'False'));
    latest.set(type, {
      type,
      status,
      reason: textAt(raw, 'reason') ?? '',
      message: textAt(raw, 'message') ?? '',
      raw,
    });
  }
  return [...latest.values()];
}

/** The object's condition of that type, if it has that status. */
export function conditionOf(object: KubeObject, type: string, status = 'True'): Condition | undefined {
  return conditionsIn(object.status).find((condition) => condition.type === type && condition.status === status);
}

/** The generation that a status or a condition is about. A few operators write it as text. */
export function observedGenerationIn(holder: unknown): number | undefined {
  const value = at(holder, 'observedGeneration');
  return typeof value === 'number' || (typeof value === 'string' && /^\d+$/.test(value)) ? +value : undefined;
}

export function isBehind(object: KubeObject, holder: unknown = object.status): boolean {
  return (observedGenerationIn(holder) ?? Infinity) < (object.metadata.generation ?? 0);
}

/** For built-in workloads, whose controllers always say what they have seen. */
export function isObserved(object: KubeObject): boolean {
  return observedGenerationIn(object.status) !== undefined && !isBehind(object);
}

function ourEntry(object: KubeObject): unknown {
  return object.metadata.managedFields?.find(isOurEntry);
}

/** True when we applied the object, and this field of its spec did not come from the manifest. */
export function isSetByOthers(object: KubeObject, field: string): boolean {
  const entry = ourEntry(object);
  return entry !== undefined && at(entry, 'fieldsV1', 'f:spec', `f:${field}`) === undefined;
}

/** When we last changed the object, by the cluster's clock, which counts whole seconds. */
export function appliedAt(object: KubeObject): number {
  return Date.parse(textAt(ourEntry(object), 'time') ?? object.metadata.creationTimestamp ?? '') || 0;
}
