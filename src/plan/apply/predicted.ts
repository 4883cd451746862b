import type { KubeObject } from '../../model/object.js';
import { union } from '../../ssa/field-set.js';
import { Managers } from '../../ssa/managers.js';
import { predictApply } from '../../ssa/predict.js';
import type { Update } from '../change.js';

/** The object once it is applied, with the fields that others have set. */
export function predictedObjectOf({ body, live, fieldsToAdopt }: Update): KubeObject {
  const managers = new Managers(live);
  const ownership = { ours: union(managers.ours, fieldsToAdopt), others: managers.othersAfter(fieldsToAdopt) };
  return predictApply(body, live, { ...ownership, sameManifest: false, keepsEmptyValues: true });
}
