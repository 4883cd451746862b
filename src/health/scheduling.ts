import type { Cluster } from '../cluster/api.js';
import { ignoring } from '../kube/errors.js';
import { isCustom, isKind } from '../kube/kinds.js';
import { isReplicated, podTemplatesOf } from '../kube/pods.js';
import { NODES } from '../kube/resources.js';
import type { PodSpec, Taint } from '../kube/types.js';
import type { KubeObject } from '../model/object.js';
import { sentence } from './health.js';
import { replicasOf } from './kinds/replicas.js';
import { whyNoNodeFits } from './node-fit.js';

/** An operator may add to a custom resource's template, and a pod that names its node skips the scheduler. */
function podSpecToSchedule(object: KubeObject): PodSpec | undefined {
  if (isCustom(object) || object.kind === 'PodTemplate') return undefined;
  if (isReplicated(object) && replicasOf(object) === 0) return undefined;
  if (isKind(object, 'Job.batch', 'CronJob.batch') && object.spec?.suspend) return undefined;
  const spec = podTemplatesOf(object)[0]?.spec;
  return spec?.nodeName ? undefined : spec;
}

/** These taints come and go with a node's condition, and Kubernetes adds tolerations for several of them by itself. */
function isTransient({ key = '' }: Taint): boolean {
  return /^node\.(cloudprovider\.)?kubernetes\.io\//.test(key);
}

/** A sentence for each workload that no node could take, by its index. Silent without permission to list nodes. */
export async function schedulingWarnings(cluster: Cluster, workloads: KubeObject[]): Promise<Map<number, string>> {
  const warnings = new Map<number, string>();
  const specs = workloads.map(podSpecToSchedule);
  if (!specs.some(Boolean)) return warnings;
  const nodes = (await cluster.list(NODES).catch(ignoring(403, 404)))?.items ?? [];
  specs.forEach((spec, index) => {
    const why = spec ? whyNoNodeFits(spec, nodes, isTransient) : undefined;
    if (why) warnings.set(index, sentence('No node could take its pods', why));
  });
  return warnings;
}
