import { ApiError } from '../api.js';
import { NetworkFault } from './faults.js';

/** Whether a failure is worth another attempt: never, twice more, or for as long as a restart takes. */
export type Outlook = 'lasting' | 'doubtful' | 'passing';

export const DOUBTFUL_ATTEMPTS = 3;

/** These come as 500, but blame the object, or a webhook that the caller knows how to wait for. */
const LASTING = /failed to create typed \w+ object|failed calling webhook|too large|larger than max/;
const STORAGE_TROUBLE = /etcdserver:|rpc error: code = Unavailable|apiserver is shutting down/;
/** Admission turns these away before anything is stored: it is starting, or parallel writes raced for one quota. */
const ADMISSION_TROUBLE = /not yet ready to handle request|status unknown for quota|fulfilled on resourcequotas? "/;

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
  const { code, message, reason } = error;
  if (code === 429) return 'passing';
  if (code === 503 && acceptsUnavailable && !toldToRetry) return 'lasting';
  if (code === 403 || code === 409)
    return ADMISSION_TROUBLE.test(message) && !path.includes('/resourcequotas') ? 'passing' : 'lasting';
  if ((code < 500 && code !== 408) || !repeatable || LASTING.test(message)) return 'lasting';
  const passing = toldToRetry || reason === 'ServerTimeout' || STORAGE_TROUBLE.test(message);
  return passing || [408, 502, 503, 504].includes(code) ? 'passing' : 'doubtful';
}

/** 50 ms, doubling up to 2 s, and spread so that requests that failed together do not return together. */
export function backoff(failures: number): number {
  return Math.min(50 * 2 ** (failures - 1), 2000) * (0.75 + Math.random() / 2);
}
