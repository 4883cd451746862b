import { ApiError, isAdmissionBusy, isPermanentServerError, isStorageUnavailable } from '../../kube/errors.js';
import { NetworkError } from './network-errors.js';

/** A permanent error is never retried, an unknown one twice, and a transient one for as long as a restart takes. */
type ErrorClass = 'permanent' | 'unknown' | 'transient';

export const ATTEMPTS_IF_UNKNOWN = 3;

export interface RetryHints {
  path: string;
  /** False when carrying the request out twice would do harm. */
  repeatable?: boolean;
  /** A 503 is an answer, as when discovery asks a group whose backend is down. */
  acceptsUnavailable?: boolean;
}

export function classifyError(error: unknown, call: RetryHints, hasRetryAfter = false): ErrorClass {
  const { path, repeatable = true, acceptsUnavailable } = call;
  if (error instanceof NetworkError) return error.permanent || (error.sent && !repeatable) ? 'permanent' : 'transient';
  if (!(error instanceof ApiError)) return 'permanent';
  const { code } = error;
  if (code === 429) return 'transient';
  if (code === 503 && acceptsUnavailable && !hasRetryAfter) return 'permanent';
  if (code === 403 || code === 409)
    return isAdmissionBusy(error) && !path.includes('/resourcequotas') ? 'transient' : 'permanent';
  if ((code < 500 && code !== 408) || !repeatable || isPermanentServerError(error)) return 'permanent';
  const transient = hasRetryAfter || isStorageUnavailable(error);
  return transient || [408, 502, 503, 504].includes(code) ? 'transient' : 'unknown';
}

/** 50 ms, doubling up to 2 s, with jitter so that requests that failed together do not retry together. */
export function backoff(failures: number): number {
  return Math.min(50 * 2 ** (failures - 1), 2000) * (0.75 + Math.random() / 2);
}
