// The document `generated` of a revision. docs/formats.md describes it.
import { at, isList, isRecord } from '../../model/json.js';
import type { Field, FieldAddress } from './fields.js';
import type { KnownValue } from './replay.js';

/** A field that keeps its live value, because what the chart generated for it cannot be read back from that. */
export interface Kept {
  /** What the chart gives for it. The live value is kept for as long as the chart gives this. */
  rendered: unknown;
  /** Set when the value must not be lost, as for a password: the sites of the calls that it was made from. */
  sites?: string[];
  /** It is a checksum that is taken to be current, unless this deploy changes a ConfigMap or a Secret. */
  isAssumed?: boolean;
}

export type StoredField = FieldAddress & Pick<Field, 'value' | 'standIn'> & { kept?: Kept };

export function renderedValueOf({ kept, value }: Pick<StoredField, 'kept' | 'value'>): unknown {
  return kept ? kept.rendered : value;
}

export interface Stored {
  /** By the ID of each call. */
  values: Record<string, KnownValue>;
  /** By the ID of each field, as it was applied. */
  fields: Record<string, StoredField>;
  /** The chart's own objects that `lookup` did not find, so that this render can be repeated once they exist. */
  absent?: { objects: string[]; isUpgrade: boolean };
}

export const NOTHING_GENERATED: Stored = { values: {}, fields: {} };

/** A password that the user once set counts too, as a database may have been made with it. */
export function mayHaveHeldValues({ id, role }: Field, stored: Stored | undefined): boolean {
  return !stored || id in stored.fields || role === 'secret';
}

/** A document of another form counts as none, and the values are recovered from the live objects. */
export function storedIn(document: unknown): Stored | undefined {
  const [values, fields] = [at(document, 'values'), at(document, 'fields')];
  const isSound =
    isRecord(values) &&
    isRecord(fields) &&
    Object.values(values).every((one) => at(one, 'value') !== undefined) &&
    Object.values(fields).every((one) => isList(at(one, 'steps')));
  return isSound ? (document as Stored) : undefined;
}
