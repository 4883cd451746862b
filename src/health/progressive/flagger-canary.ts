// The phases of a Canary: https://github.com/fluxcd/flagger/blob/15bd6ad/pkg/controller/scheduler.go
import { parseDuration } from '../../model/duration.js';
import { at, numberAt, textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { failed, paused, progressing, ready, sentence, UNKNOWN, type Health } from '../health.js';
import { conditionsIn } from '../status.js';

const DEFAULT_INTERVAL_MS = 60_000;
const SHORTEST_INTERVAL_MS = 10_000;

export function phaseOf({ status }: KubeObject): string {
  return textAt(status, 'phase') ?? '';
}

export function isInitialized(canary: KubeObject): boolean {
  return !['', 'Initializing'].includes(phaseOf(canary));
}

export function isSuspended({ spec }: KubeObject): boolean {
  return at(spec, 'suspend') === true;
}

/** How often Flagger looks at the Canary. It notices no change in between. */
export function intervalOf({ spec }: KubeObject): number {
  const interval = parseDuration(textAt(spec, 'analysis', 'interval') ?? '');
  return Math.max(interval ?? DEFAULT_INTERVAL_MS, SHORTEST_INTERVAL_MS);
}

/** When it entered its phase. The status's own time will not do: Flagger renews that on each look at a failed Canary. */
export function phaseTimeOf({ status }: KubeObject): string | undefined {
  const { raw } = conditionsIn(status).find(({ type }) => type === 'Promoted') ?? {};
  return textAt(raw, 'lastUpdateTime') ?? textAt(raw, 'lastTransitionTime');
}

/** The condition's message or, where there is none, that of the status. */
function messageOf({ status }: KubeObject): string | undefined {
  return conditionsIn(status).find(({ type }) => type === 'Promoted')?.message || textAt(status, 'message');
}

function describeAnalysis({ status }: KubeObject): string {
  const counts = { canaryWeight: 'weight', iterations: 'iteration', failedChecks: 'failed checks' };
  const parts = Object.entries(counts).flatMap(([field, name]) => {
    const count = numberAt(status, field);
    return count ? `${name} ${count}` : [];
  });
  return sentence('Flagger is analysing the new version', parts.join(', '));
}

/** What the phase says. Whether that is about the workload as it is now, only `flagger-verdict.ts` can tell. */
export function canaryHealth(canary: KubeObject): Health {
  if (isSuspended(canary)) return paused('Suspended: Flagger releases no change until a person resumes it.');
  const phase = phaseOf(canary);
  switch (phase) {
    // A Flagger that runs gives a new Canary a phase at once. Without one, the target's own pods are all there is.
    case '':
      return UNKNOWN;
    case 'Initialized':
    case 'Succeeded':
      return ready();
    case 'Waiting':
      return paused('Paused, waiting for approval: the release does not start until its confirm-rollout gate opens.');
    case 'WaitingPromotion':
      return paused(
        'Paused, waiting for approval: the release is not promoted until its confirm-promotion gate opens.',
      );
    case 'Failed':
      return failed(sentence('Its last release failed and was not promoted', messageOf(canary)), {
        gaveUp: canary.status,
      });
    case 'Progressing':
      return progressing(describeAnalysis(canary));
    default:
      return progressing(`Its phase is ${phase}.`);
  }
}
