import {
  ApiError,
  failsValidation,
  hasCode,
  isAdmissionDenial,
  isNamespaceMissing,
  isSchemaMismatch,
  isWebhookFailure,
  unreachableWebhookOf,
} from '../kube/errors.js';
import { formatDuration } from '../model/duration.js';
import type { Apply, Change } from '../plan/change.js';
import { Setback, type Execution } from './execution.js';

/** With several API servers, a new CRD is served five seconds after it is established. */
const NEW_THINGS_SPREAD_WITHIN_MS = 10_000;
const CHANGES_SPREAD_WITHIN_MS = 3000;
const LONGEST_PAUSE_MS = 1000;

export function timeoutOf({ declared }: Apply, { settings }: Execution): number {
  return declared.directives.timeout ?? settings.reconcileTimeout;
}

/** How long a refusal may only mean that the server has yet to notice what this run wrote a moment ago. */
function timeToSpread(error: ApiError, { declared, awaits = '' }: Apply, { writes }: Execution): number {
  const crd = writes.get(declared.definedBy ?? '');
  const lacksDefaultAccount = error.message.includes('serviceaccount "default" not found');
  if (lacksDefaultAccount || (hasCode(error, 404) && (crd || (isNamespaceMissing(error) && writes.size > 0)))) {
    return NEW_THINGS_SPREAD_WITHIN_MS;
  }
  const isAboutSchema = isSchemaMismatch(error) || failsValidation(error);
  if (isAboutSchema) return crd?.before ? CHANGES_SPREAD_WITHIN_MS : 0;
  const cure = writes.get(awaits)?.change.id;
  return cure && (!isAdmissionDenial(error) || cure.group === 'admissionregistration.k8s.io')
    ? CHANGES_SPREAD_WITHIN_MS
    : 0;
}

/** Decides, for one object, which refusals are worth waiting out. */
export class Patience {
  private readonly started = performance.now();
  private pauses = 0;

  constructor(private readonly execution: Execution) {}

  /** Waits and gives true if the refusal may pass by itself within moments. */
  async outlastsLag(error: unknown, apply: Apply): Promise<boolean> {
    const isLag = error instanceof ApiError && this.elapsed() < timeToSpread(error, apply, this.execution);
    if (isLag) await this.pause();
    return isLag;
  }

  /** Waits and gives true if a webhook could not be reached: its server may be starting in this very run. */
  async outlastsWebhook(error: unknown, { id }: Change, timeout: number, stepAside: () => void): Promise<boolean> {
    if (!isWebhookFailure(error) || error.code === 400) return false;
    const webhook = `webhook ${unreachableWebhookOf(error) ?? 'that converts its kind'}`;
    if (timeout > 0 && this.elapsed() >= timeout) {
      throw new Setback({
        status: 'timed-out',
        message: `The ${webhook} did not answer within ${formatDuration(timeout)}: ${error.message}`,
      });
    }
    stepAside();
    if (this.pauses === 0)
      this.execution.around.emit({ type: 'waiting', id, message: `Waiting for the ${webhook} to answer` });
    await this.pause();
    return true;
  }

  private elapsed(): number {
    return performance.now() - this.started;
  }

  private pause(): Promise<void> {
    return this.execution.pause(Math.min(50 * 2 ** this.pauses++, LONGEST_PAUSE_MS));
  }
}
