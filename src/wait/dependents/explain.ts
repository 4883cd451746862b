import type { Assessment } from '../../health/diagnosis/causes.js';
import type { Diagnoser } from '../../health/diagnosis/diagnoser.js';
import type { KubeObject } from '../../model/object.js';
import type { Diagnosis } from '../../model/report.js';
import type { Dependents, Verdict } from './dependents.js';

/** A pod that was merely starting has no part in a failure that the controller reports. */
function explainsFailure({ health, podFailures: [worst] }: Assessment): boolean {
  return health.state === 'failed' || (worst !== undefined && worst.kind !== 'creating');
}

/** Joins what the resource's status, its controller's records and the pods that hold it up have to say. */
export async function explainVerdict(
  resource: KubeObject,
  { health, culprit, arePodsGone }: Verdict & { arePodsGone?: boolean },
  dependents: Dependents,
  diagnoser: Diagnoser,
): Promise<{ message: string; diagnosis: Diagnosis }> {
  const [findings, own, pods] = await Promise.all([
    dependents.findings(resource, health),
    diagnoser.diagnose(resource),
    culprit && (health.state !== 'failed' || explainsFailure(culprit)) ? diagnoser.explain(culprit) : undefined,
  ]);
  const inPods = pods && !health.message.includes(pods.message) ? pods.message : undefined;
  const { events = [], logs = [], hints = [] } = pods?.diagnosis ?? {};
  return {
    message: [health.message, findings.cause, inPods ?? (culprit ? undefined : findings.advice)]
      .filter(Boolean)
      .join(' '),
    diagnosis: {
      events: [...(findings.events ?? own.events), ...events],
      logs,
      hints: [...(findings.hints ?? []), ...(arePodsGone ? [] : hints)],
    },
  };
}
