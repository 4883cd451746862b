// The API server learns of a new CRD, Namespace or webhook through watches of its own, so none is in effect at once.
import { setTimeout as sleep } from 'node:timers/promises';
import {
  ApiError,
  hasCode,
  isAdmissionDenial,
  isDefaultServiceAccountMissing,
  isInvalidObject,
  isNamespaceMissing,
} from '../kube/errors.js';
import { ADMISSION_GROUP } from '../kube/kinds.js';
import { isApply, type Change } from './change.js';

/** With several API servers, a new CRD is served five seconds after it is established. */
const CREATION_PROPAGATES_MS = 10_000;
const UPDATE_PROPAGATES_MS = 3000;
const LONGEST_PAUSE_MS = 1000;

/** How long the error is worth a retry, given the changes that the run has `applied`. */
export function propagationTime(error: unknown, change: Change, applied: Map<string, Change>): number {
  if (!(error instanceof ApiError) || !isApply(change)) return 0;
  const crd = applied.get(change.declared.definedBy ?? '');
  const isNotYetServed = hasCode(error, 404) && (crd || (isNamespaceMissing(error) && applied.size > 0));
  if (isNotYetServed || isDefaultServiceAccountMissing(error)) return CREATION_PROPAGATES_MS;
  if (isInvalidObject(error)) return crd?.live ? UPDATE_PROPAGATES_MS : 0;
  const awaited = applied.get(change.awaits ?? '')?.id;
  return awaited && (!isAdmissionDenial(error) || awaited.group === ADMISSION_GROUP) ? UPDATE_PROPAGATES_MS : 0;
}

export function backOff(failures: number, signal: AbortSignal): Promise<void> {
  return sleep(Math.min(50 * 2 ** failures, LONGEST_PAUSE_MS), undefined, { signal });
}
