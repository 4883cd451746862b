import { UserError } from '../model/errors.js';
import { forEachLeaf, type Path } from '../model/json.js';
import type { ObjectLookup } from '../model/manifest.js';
import { Annotation } from '../model/marks.js';
import { annotationOf, isSecret, type KubeObject } from '../model/object.js';
import type { Redactor } from '../model/redactor.js';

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

export function weakestKnowledge(values: Pick<Value, 'unknown'>[]): Value['unknown'] {
  return values.find(({ unknown }) => unknown === 'object')?.unknown ?? values.find(({ unknown }) => unknown)?.unknown;
}

export function learnValue(redactor: Redactor, value: unknown): void {
  forEachLeaf(value, (leaf) => {
    if (typeof leaf === 'string' || typeof leaf === 'number' || typeof leaf === 'bigint') redactor.add(String(leaf));
  });
}

/** Whether reading `path` from a live object may give a secret: it is a Secret, or a secret was put into it. */
export function mayBeSecret(object: KubeObject, [first, second]: Path): boolean {
  if (!isSecret(object) && annotationOf(object, Annotation.secretFields) === undefined) return false;
  const isBookkeeping =
    first === 'metadata' && ['name', 'namespace', 'uid', 'resourceVersion', 'generation'].includes(`${second}`);
  return !isBookkeeping && first !== 'status';
}
