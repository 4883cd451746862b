import { isForbidden } from '../kube/forbidden.js';
import { PODS } from '../kube/resources.js';
import { UserError } from '../model/errors.js';
import { numberAt } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import type { Apply } from '../plan/change.js';
import type { Execution } from './execution.js';

const MOST_LOOKS = 100;
const LOOK_EVERY_MS = 100;

/** Deletes the pods that hold up a StatefulSet, once its controller would create them from the new template. */
export async function evictStuckPods(
  { declared, id, evictions = [] }: Apply,
  written: KubeObject,
  execution: Execution,
): Promise<void> {
  if (evictions.length === 0) return;
  const { cluster } = execution;
  for (let look = 0; look < MOST_LOOKS; look++) {
    const observed = numberAt(await cluster.get(declared.resource, id), 'status', 'observedGeneration') ?? 0;
    if (observed >= (written.metadata.generation ?? 0)) break;
    await execution.pause(LOOK_EVERY_MS);
  }
  for (const eviction of evictions) {
    const { namespace, name } = eviction.id;
    await cluster.delete(PODS, { namespace, name, uid: eviction.live?.metadata.uid ?? '' }).catch((error: unknown) => {
      if (!isForbidden(error)) throw error;
      throw new UserError(
        `Its pod ${name} is outdated and not ready, so it is never replaced, and this user may not delete pods. ` +
          `Run: kubectl delete pod ${name} --namespace ${namespace}`,
      );
    });
    execution.wrote(eviction, undefined);
    execution.settle(eviction, { status: 'done', message: eviction.message });
  }
}
