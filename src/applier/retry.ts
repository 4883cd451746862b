import { isWebhookFailure, unreachableWebhookOf } from '../kube/errors.js';
import { formatDuration } from '../model/duration.js';
import { backOff, type Change } from '../plan/index.js';
import { ObjectFailure, type Execution } from './execution.js';

interface RetryOptions {
  /** How long to wait for a webhook that does not answer. 0 is no limit. */
  timeout: number;
  onWebhookDown?: () => void;
}

/**
 * Repeats a write whose error may pass: the server of a webhook may be starting in this very run, and the API server
 * needs a moment to notice a new CRD or Namespace. The client itself repeats requests that meet an outage.
 */
export async function retry<T>(
  change: Change,
  { planner, clients }: Execution,
  { timeout, onWebhookDown }: RetryOptions,
  send: () => Promise<T>,
): Promise<T> {
  for (let failures = 0, started = performance.now(); ; await backOff(failures++, clients.signal)) {
    try {
      return await send();
    } catch (error) {
      const elapsed = performance.now() - started;
      if (!isWebhookFailure(error) || error.code === 400) {
        if (elapsed < planner.propagationTime(error, change)) continue;
        throw error;
      }
      const webhook = `webhook ${unreachableWebhookOf(error) ?? 'that converts its kind'}`;
      if (timeout > 0 && elapsed >= timeout) {
        const message = `The ${webhook} did not answer within ${formatDuration(timeout)}: ${error.message}`;
        throw new ObjectFailure({ status: 'timed-out', message });
      }
      onWebhookDown?.();
      if (failures === 0)
        clients.emit({ type: 'waiting', id: change.id, message: `Waiting for the ${webhook} to answer` });
    }
  }
}
