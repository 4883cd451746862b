import type { Cluster } from '../../cluster/api.js';
import type { Evidence } from '../../health/diagnosis/evidence.js';
import { progressing, sentence, UNOBSERVED, type Health } from '../../health/health.js';
import {
  analysisRunsIn,
  isInTimedPauseOrAnalysis,
  observedWorkloadGenerationOf,
} from '../../health/progressive/argo-rollout.js';
import { podHashOf, retryHintFor } from '../../health/progressive/argo-rollout.js';
import { changesTemplate } from '../../health/progressive/controllers.js';
import { at, listAt, textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import type { WaitStart } from '../freshness.js';
import { NEEDS_MORE_TIME, type Dependents, type Findings, type Verdict } from './dependents.js';

/** A template may change and keep its hash, as when a quantity is spelled another way. */
const NEW_HASH_MS = 5000;
const LONGEST_VALUE = 100;

/** Such as `Metric success-rate: Failed, last measured as [0.62].` */
function failedMetricsOf({ status }: KubeObject): string[] {
  const hasFailed = (result: unknown): boolean => /^(Failed|Error)$/.test(textAt(result, 'phase') ?? '');
  return listAt(status, 'metricResults')
    .filter(hasFailed)
    .map((metric) => {
      const last = listAt(metric, 'measurements').findLast(hasFailed);
      // A long value is left out whole, since the redactor would not know a secret that is cut short.
      const value = textAt(last, 'value');
      const measured = value && value.length <= LONGEST_VALUE ? `, last measured as ${value}` : '';
      const lead = `Metric ${textAt(metric, 'name')} is ${textAt(metric, 'phase')}${measured}`;
      return sentence(lead, textAt(last, 'message'));
    });
}

/** The update of an Argo Rollout that this run awaits. `change` is about the Rollout, or about its `workloadRef`. */
export class RolloutUpdate implements Dependents {
  /** The hash of the template that this run replaced, if it did. */
  private readonly replaced?: { hash: string | undefined };

  constructor(
    private readonly pods: Dependents,
    private readonly clients: { cluster: Cluster; evidence: Evidence },
    private readonly change: WaitStart,
    rollout: KubeObject,
  ) {
    const isDated = this.isOfWorkload(rollout) && observedWorkloadGenerationOf(rollout) !== undefined;
    if (changesTemplate(change) && !isDated)
      this.replaced = { hash: podHashOf(this.isOfWorkload(rollout) ? rollout : (change.before ?? rollout)) };
  }

  get exist(): boolean {
    return this.pods.exist;
  }

  read(rollout: KubeObject, since: number): Promise<void> {
    return this.pods.read(rollout, since);
  }

  verdict(rollout: KubeObject, own: Health, now: number): Verdict {
    const { live, startedAt } = this.change;
    const isOfWorkload = this.isOfWorkload(rollout);
    if (isOfWorkload && (observedWorkloadGenerationOf(rollout) ?? Infinity) < (live.metadata.generation ?? 0))
      return { health: progressing(UNOBSERVED.message) };
    // When `replicas` changes too, the controller first scales, and writes the old status under the new generation:
    // syncReplicasOnly in https://github.com/argoproj/argo-rollouts/blob/9f8d111/rollout/sync.go
    if (this.replaced && this.replaced.hash === podHashOf(rollout) && now < startedAt + NEW_HASH_MS)
      return { health: progressing(UNOBSERVED.message) };
    const isAbortedForGood = isOfWorkload && own.state === 'failed' && at(rollout.status, 'abort') === true;
    return this.pods.verdict(rollout, isAbortedForGood ? { ...own, final: true } : own, now);
  }

  async findings(rollout: KubeObject, health: Health): Promise<Findings> {
    if (health.state !== 'failed') return { advice: isInTimedPauseOrAnalysis(rollout) ? NEEDS_MORE_TIME : undefined };
    const { cluster, evidence } = this.clients;
    const resource = (await cluster.discover()).find('argoproj.io', 'AnalysisRun');
    const causes = analysisRunsIn(rollout, 'Failed', 'Error').map(async ({ name, message }) => {
      const run = resource && (await evidence.get(resource, { namespace: rollout.metadata.namespace ?? '', name }));
      const lead = sentence(`AnalysisRun ${name} failed`, health.message.includes(message) ? '' : message);
      return [lead, ...(run ? failedMetricsOf(run) : [])];
    });
    const hints = at(rollout.status, 'abort') === true ? [retryHintFor(rollout)] : [];
    return { cause: (await Promise.all(causes)).flat().join(' '), hints };
  }

  private isOfWorkload(rollout: KubeObject): boolean {
    return this.change.live.metadata.uid !== rollout.metadata.uid;
  }
}
