import type { Cluster } from '../cluster/api.js';
import { ignoring } from '../kube/errors.js';
import { podTemplatesOf } from '../kube/pods.js';
import { NODES } from '../kube/resources.js';
import { at } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import { sentence } from './health.js';
import { builtInKindOf } from './rules/built-in.js';
import { replicasOf } from './rules/workloads.js';
import { whyNoNodeFits } from './scheduling/node-fit.js';
import type { Taint } from './scheduling/tolerations.js';

/** An operator may add to a custom resource's template, and a pod that names its node passes the scheduler by. */
function podSpecToPlace(workload: KubeObject): unknown {
  if (!builtInKindOf(workload) || replicasOf(workload) === 0 || at(workload, 'spec', 'suspend')) return undefined;
  const spec = workload.kind === 'PodTemplate' ? undefined : podTemplatesOf(workload)[0]?.spec;
  return spec?.nodeName ? undefined : spec;
}

/** These come and go with a node's condition, and Kubernetes adds tolerations for several of them by itself. */
function isPassing({ key }: Taint): boolean {
  return /^node\.(cloudprovider\.)?kubernetes\.io\//.test(key);
}

/** A sentence for each workload that no node could take, by its index. Silent without the right to read nodes. */
export async function schedulingWarnings(cluster: Cluster, workloads: KubeObject[]): Promise<Map<number, string>> {
  const warnings = new Map<number, string>();
  const specs = workloads.map(podSpecToPlace);
  if (!specs.some(Boolean)) return warnings;
  const nodes = (await cluster.list(NODES).catch(ignoring(403, 404)))?.items ?? [];
  specs.forEach((spec, index) => {
    const why = spec ? whyNoNodeFits(spec, nodes, isPassing) : undefined;
    if (why) warnings.set(index, sentence('No node could take its pods', why));
  });
  return warnings;
}
