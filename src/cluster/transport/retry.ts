import { ApiError, isAdmissionBusy, isPermanentServerError, isStorageUnavailable } from '../../kube/errors.js';
import { NetworkFault } from './faults.js';

/** Whether a failure is worth another attempt: never, twice more, or for as long as a restart takes. */
export type Outlook = 'lasting' | 'doubtful' | 'passing';

export const DOUBTFUL_ATTEMPTS = 3;

export interface Repetition {
  path: string;
  /** False when carrying the request out twice would do harm. */
  repeatable?: boolean;
  /** A 503 is an answer, as when discovery asks a group whose backend is down. */
  acceptsUnavailable?: boolean;
}

export function outlookOf(error: unknown, call: Repetition, toldToRetry = false): Outlook {
  const { path, repeatable = true, acceptsUnavailable } = call;
  if (error instanceof NetworkFault) return error.lasting || (error.sent && !repeatable) ? 'lasting' : 'passing';
  if (!(error instanceof ApiError)) return 'lasting';
  const { code } = error;
  if (code === 429) return 'passing';
  if (code === 503 && acceptsUnavailable && !toldToRetry) return 'lasting';
  if (code === 403 || code === 409)
    return isAdmissionBusy(error) && !path.includes('/resourcequotas') ? 'passing' : 'lasting';
  if ((code < 500 && code !== 408) || !repeatable || isPermanentServerError(error)) return 'lasting';
  const passing = toldToRetry || isStorageUnavailable(error);
  return passing || [408, 502, 503, 504].includes(code) ? 'passing' : 'doubtful';
}

/** 50 ms, doubling up to 2 s, and spread so that requests that failed together do not return together. */
export function backoff(failures: number): number {
  return Math.min(50 * 2 ** (failures - 1), 2000) * (0.75 + Math.random() / 2);
}
