// The old side of a rollout that does not finish: its pods may be started again, from a template that no manifest has.
import type { Cluster } from '../../cluster/api.js';

import { ignoring } from '../../kube/errors.js';
import { CONTROLLER_REVISIONS, isKind, REPLICA_SETS } from '../../kube/kinds.js';
import { partitionOf, whyStaysOld } from '../../kube/rollout.js';
import { podQueryOf } from '../../kube/selectors.js';
import type { Deployment, StatefulSet } from '../../kube/types.js';
import { at } from '../../model/json.js';
import { controllerOf, type KubeObject } from '../../model/object.js';

/** A paused Deployment scales its ReplicaSets that have replicas or, if none has, the newest. */
async function ofDeployment(deployment: Deployment, cluster: Cluster): Promise<unknown[] | undefined> {
  const found = await cluster.list(REPLICA_SETS, podQueryOf([deployment])).catch(ignoring(403));
  const sets = found?.items
    .filter((set) => controllerOf(set)?.uid === deployment.metadata.uid)
    .sort((a, b) => (b.metadata.creationTimestamp ?? '').localeCompare(a.metadata.creationTimestamp ?? ''));
  const active = sets?.filter(({ spec }) => spec?.replicas);
  return (active?.length ? active : sets?.slice(0, 1))?.map(({ spec }) => spec);
}

/** A pod below the partition is created again from the current revision. */
async function ofStatefulSet({ metadata, status }: StatefulSet, cluster: Cluster): Promise<unknown[] | undefined> {
  const address = { namespace: metadata.namespace ?? '', name: status?.currentRevision ?? '' };
  const revision = address.name && (await cluster.get(CONTROLLER_REVISIONS, address).catch(ignoring(403)));
  return revision ? [at(revision, 'data', 'spec')] : undefined;
}

/**
 * The live workload with each spec from which it may still start pods once it is as `after`. Without permission to read
 * those, it is the live one. Under `OnDelete` there are none, as a new pod gets the new template.
 */
export async function withOldTemplates(live: KubeObject, after: KubeObject, cluster: Cluster): Promise<KubeObject[]> {
  let specs: unknown[] | undefined = [];
  if (isKind(live, 'Deployment.apps') && whyStaysOld(after)) specs = await ofDeployment(live, cluster);
  if (isKind(live, 'StatefulSet.apps') && partitionOf(after) > 0) specs = await ofStatefulSet(live, cluster);
  return specs?.map((spec) => ({ ...live, spec })) ?? [live];
}
