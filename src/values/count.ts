import type { Selector } from '../model/identity.js';
import { at, withValue, type JsonRecord } from '../model/json.js';
import { Annotation } from '../model/annotations.js';
import type { Index, Scope } from './scope.js';
import { atField, FieldError } from './value.js';

const COUNT_PATH = ['metadata', 'annotations', Annotation.count];
const MOST_INSTANCES = 5000;

interface Count {
  /** The object without the annotation, so that a new count leaves the existing instances unchanged. */
  body: JsonRecord;
  indexes: Index[];
}

export function countOf(template: JsonRecord, scope: Scope, sources: Map<string, Selector>): Count {
  const written = at(template, ...COUNT_PATH);
  if (written === undefined) return { body: template, indexes: [undefined] };
  const { value, secretPaths, unknownPaths } = atField(COUNT_PATH, () => scope.fill(written, sources));
  if (secretPaths.length > 0) throw new FieldError(`${Annotation.count} cannot depend on a secret.`, COUNT_PATH);
  // The one instance that stands for all keeps the annotation, as an unknown field.
  if (unknownPaths.length > 0) return { body: template, indexes: ['*'] };
  const count = typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value;
  if (typeof count !== 'number' || !Number.isInteger(count) || count < 0 || count > MOST_INSTANCES) {
    throw new FieldError(`${Annotation.count} must be a whole number from 0 to ${MOST_INSTANCES}.`, COUNT_PATH);
  }
  return {
    body: withValue(template, COUNT_PATH, undefined),
    indexes: Array.from({ length: count }, (_, index) => index),
  };
}
