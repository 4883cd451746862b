// Conditions and observed generations. They are read by path, as custom resources have them too, in any shape.
import { itemsOf } from '../kube/types.js';
import { at, isRecord, listAt, recordAt, textAt } from '../model/json.js';
import { isOurEntry, type KubeObject } from '../model/object.js';

/** In place of the status of a condition that has none. */
export const NOT_SET = 'not set';

export interface Condition {
  type: string;
  /** Mostly `True`, `False` or `Unknown`. */
  status: string;
  reason: string;
  message: string;
  /** As the controller wrote it. */
  raw: unknown;
}

/** When a condition last changed, as text that sorts by time. */
export function timeOf(raw: unknown): string {
  return textAt(raw, 'lastTransitionTime') ?? textAt(raw, 'lastUpdateTime') ?? '';
}

/** The `conditions` of a status, or of a part of one. Of several with one type, the latest counts. */
export function conditionsIn(holder: unknown): Condition[] {
  const latest = new Map<string, Condition>();

  // A few operators keep them in a map, by type.
  const entries = [...listAt(holder, 'conditions').entries(), ...Object.entries(recordAt(holder, 'conditions'))];
  for (const [key, raw] of entries) {
    if (!isRecord(raw)) continue;
    const type = textAt(raw, 'type') ?? (typeof key === 'string' ? key : undefined);
    if (!type || timeOf(raw) < timeOf(latest.get(type)?.raw)) continue;
    const written = typeof raw.status === 'boolean' ? String(raw.status) : (textAt(raw, 'status') ?? NOT_SET);
    const status = ['True', 'False', 'Unknown'].find((each) => each.toLowerCase() === written.toLowerCase()) ?? written;
    latest.set(type, { type, status, reason: textAt(raw, 'reason') ?? '', message: textAt(raw, 'message') ?? '', raw });
  }
  return [...latest.values()];
}

/** The object's condition of that type, if it has that status. */
export function conditionOf(object: KubeObject, type: string, status = 'True'): Condition | undefined {
  return conditionsIn(object.status).find((condition) => condition.type === type && condition.status === status);
}

const GENERATION_FIELDS = [
  'observedGeneration',
  'lastObservedGeneration',
  'reconciledGeneration',
  'lastReconciledGeneration',
];

/** The generation that a status or a condition is about. A few operators write it as text, or under another name. */
export function observedGenerationIn(holder: unknown): number | undefined {
  const value = GENERATION_FIELDS.map((field) => at(holder, field)).find((each) => each !== undefined);
  return typeof value === 'number' || (typeof value === 'string' && /^\d+$/.test(value)) ? +value : undefined;
}

export function isBehind(object: KubeObject, holder: unknown = object.status): boolean {
  return (observedGenerationIn(holder) ?? Infinity) < (object.metadata.generation ?? 0);
}

/** For built-in workloads, whose controllers always set `observedGeneration`. */
export function isObserved(object: KubeObject): boolean {
  return observedGenerationIn(object.status) !== undefined && !isBehind(object);
}

/** True when kapply applied the object, and this field of its spec did not come from the manifest. */
export function isSetByOthers({ metadata }: KubeObject, field: string): boolean {
  const entry = itemsOf(metadata.managedFields).find(isOurEntry);
  return entry !== undefined && entry.fieldsV1?.['f:spec']?.[`f:${field}`] === undefined;
}

/** When anyone last wrote this subresource or, without one, the object itself. By the cluster's clock, or else 0. */
export function writtenAt({ metadata }: KubeObject, subresource?: string): number {
  const entries = (metadata.managedFields ?? []).filter((entry) => entry.subresource === subresource);
  return Math.max(0, ...entries.map(({ time }) => Date.parse(time ?? '') || 0));
}
