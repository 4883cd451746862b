import { hasCode, isNotFound, refusesResourceVersion } from '../kube/errors.js';
import type { Resource } from '../kube/kinds.js';
import { withValue } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import { ONLY_IF_ABSENT, type Cluster, type WriteOptions } from './api.js';

/**
 * Creates the object, and gets 409 if it exists. That is an apply, except where an aggregated API cannot take one:
 * Calico's refuses any `resourceVersion` on a create, and before 3.32 answers 404 for a new network policy.
 * https://github.com/projectcalico/calico/blob/master/libcalico-go/lib/clientv3/resources.go
 * https://github.com/projectcalico/calico/pull/12906
 */
export async function createIfAbsent(
  cluster: Cluster,
  resource: Resource,
  object: KubeObject,
  options: WriteOptions = {},
): Promise<{ object: KubeObject; created: boolean; wasApplied: boolean }> {
  const conditional = withValue(object, ['metadata', 'resourceVersion'], ONLY_IF_ABSENT);
  try {
    return { ...(await cluster.apply(resource, conditional, { ...options, force: true })), wasApplied: true };
  } catch (error) {
    const needsObject = hasCode(error, 404) && isNotFound(error) && error.details.name?.endsWith(object.metadata.name);
    if (!needsObject && !refusesResourceVersion(error)) throw error;
    return { object: await cluster.create(resource, object, options), created: true, wasApplied: false };
  }
}
