import { UserError } from '../model/errors.js';
import type { Path } from '../model/json.js';
import type { ObjectLookup } from '../model/manifest.js';
import { isSecret, storedSecretFields, type KubeObject } from '../model/object.js';

/** Stands for a secret in an output, or in the text of a field that is still unknown. */
export const SECRET = '(secret)';

/** The cluster as it is known while the manifests are loaded. */
export const NOTHING_KNOWN: ObjectLookup = () => undefined;

/** The result of an expression or a template. */
export interface Value {
  /** Plain JSON. While unknown, the text that stands in for it. */
  value: unknown;
  secret: boolean;
  /** `index` when all that is missing is the index of an unknown count. */
  unknown?: 'index' | 'object';
}

/** A JSON value with its templates evaluated. */
export interface Filled<T = unknown> {
  value: T;
  secretPaths: Path[];
  unknownPaths: Path[];
}

/** A failure at one field of an object. */
export class FieldError extends UserError {
  constructor(
    message: string,
    readonly path: Path,
  ) {
    super(message);
  }
}

export function atField<T>(path: Path, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof UserError ? new FieldError(error.message, path) : error;
  }
}

export function combineUnknowns(values: Pick<Value, 'unknown'>[]): Value['unknown'] {
  return values.find(({ unknown }) => unknown === 'object')?.unknown ?? values.find(({ unknown }) => unknown)?.unknown;
}

const NEVER_SECRET = ['name', 'namespace', 'uid', 'resourceVersion', 'generation'];

/** Whether reading `path` from a live object may give a secret: it is a Secret, or a secret was put in that part of it. */
export function mayBeSecret(object: KubeObject, path: Path): boolean {
  const fields = isSecret(object) ? [[]] : storedSecretFields(object);
  // An annotation may hold a copy of the whole object.
  if (path[0] === 'metadata') return fields.length > 0 && !NEVER_SECRET.includes(`${path[1]}`);
  // A list's index stands for any item, as the annotation does not name items by position.
  const overlaps = (field: string[]): boolean =>
    path.slice(0, field.length).every((step, depth) => typeof step === 'number' || step === field[depth]);
  return fields.some(overlaps);
}
