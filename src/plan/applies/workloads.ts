import { schedulingWarnings } from '../../health/scheduling.js';
import { stuckPodsOf } from '../../health/stuck-pods.js';
import { isKind } from '../../kube/kinds.js';
import { PODS } from '../../kube/resources.js';
import type { Notice } from '../../model/events.js';
import { idOf, nameOf } from '../../model/identity.js';
import { isChange } from '../../model/result.js';
import { isPlanned, type Apply } from '../change.js';
import type { PlanContext } from '../context.js';
import { Rank, rankOf } from '../order/rank.js';
import { deletionOf } from '../removals/leftovers.js';

/** A StatefulSet waits for a broken pod to become ready before it replaces it, so the fix never arrives. */
export async function withEvictions(applies: Apply[], { cluster }: PlanContext): Promise<Apply[]> {
  return Promise.all(
    applies.map(async (apply) => {
      const { id, live, action, diff } = apply;
      if (!live || !isKind(id, 'StatefulSet.apps') || !isPlanned(apply) || (action !== 'update' && action !== 'none'))
        return apply;
      const templateChanges = diff.some(({ op, path }) => op !== 'extra' && path.startsWith('spec.template'));
      const message = `It is outdated and not ready, and ${nameOf(id)} would never replace it.`;
      const pods = await stuckPodsOf(cluster, live, templateChanges);
      return { ...apply, evictions: pods.map((pod) => ({ ...deletionOf(idOf(pod), pod, PODS), message })) };
    }),
  );
}

/** Warns of new or changed workloads that no node could take, and of values that a chart would have rotated. */
export async function adviseOn(applies: Apply[], { cluster }: PlanContext): Promise<Notice[]> {
  const workloads = applies.filter(
    (apply) => isPlanned(apply) && isChange(apply) && rankOf(apply.id) === Rank.workload,
  );
  const unschedulable = await schedulingWarnings(
    cluster,
    workloads.map(({ wholeBody }) => wholeBody),
  );
  const about = ({ id, source }: Apply, text: string): Notice => ({ message: `${nameOf(id)}: ${text}`, source });
  return [
    ...workloads.flatMap((apply, index) =>
      unschedulable.has(index) ? about(apply, unschedulable.get(index) ?? '') : [],
    ),
    ...applies
      .filter(({ live, declared }) => live && declared.manifest.generatedPaths?.length)
      .map((apply) => about(apply, 'The chart invents values for it on each render. The live ones are kept.')),
  ];
}
