import type { Cluster } from '../../cluster/api.js';
import { ignoring, naming, rejectionOf, unreachableWebhookOf, type ApiError } from '../../kube/errors.js';
import { explainForbidden, isForbidden } from '../../kube/forbidden.js';
import { CRD, isKind, kindDefinedBy, scopeOf } from '../../kube/kinds.js';
import { webhookNamesOf } from '../../kube/references.js';
import { groupBy } from '../../model/collections.js';
import { idOf, keyOf } from '../../model/object.js';
import { invalid, type Deletion, type Prune } from '../change.js';
import type { PlanContext } from '../context.js';
import { DeletionRank } from '../order/rank.js';

function dryRunErrorOf({ id, resource, live }: Deletion, cluster: Cluster): Promise<ApiError | undefined> {
  return rejectionOf(cluster.delete(resource, { ...id, uid: live.metadata.uid ?? '' }, { dryRun: true })).catch(
    (error: unknown) => Promise.reject(naming(id, error)),
  );
}

/** Whether a CRD takes along objects of others whose finalizers only their operator can remove. */
async function needsOperator({ live }: Deletion, { cluster, catalog, inventory }: PlanContext): Promise<boolean> {
  const defined = isKind(live, CRD) && kindDefinedBy(live);
  const resource = defined && catalog.discovery.find(defined.group, defined.kind);
  const list = resource && (await cluster.list(resource, { metadataOnly: true }).catch(ignoring(() => true)));
  if (!list) return false;
  return list.items.some((item) => item.metadata.finalizers?.length && !inventory.entries.has(keyOf(idOf(item))));
}

async function askEach<T>(deletions: Deletion[], ask: (deletion: Deletion) => Promise<T>): Promise<Map<Prune, T>> {
  return new Map(await Promise.all(deletions.map(async (deletion) => [deletion, await ask(deletion)] as const)));
}

/**
 * Finds what would stop the deletions halfway. One dry run for each kind and namespace shows a missing permission, and
 * a webhook that is down though it is due to go itself. A policy's denial may pass, so it is left to the real delete.
 */
export async function dryRunDeletions(prunes: readonly Prune[], context: PlanContext): Promise<readonly Prune[]> {
  if (context.policy.isPreview) return prunes;
  const deletions = prunes.filter((prune) => prune.type === 'delete');
  const samples = [...groupBy(deletions, ({ id }) => scopeOf(id)).values()].map(([first]) => first);
  const [errors, inUse] = await Promise.all([
    askEach(samples, (sample) => dryRunErrorOf(sample, context.cluster)),
    askEach(deletions, (deletion) => needsOperator(deletion, context)),
  ]);
  const webhooksDown = new Set([...errors.values()].map(unreachableWebhookOf));
  return prunes.map((prune) => {
    const error = errors.get(prune);
    if (isForbidden(error)) return invalid(prune, explainForbidden(error));
    if (prune.type !== 'delete') return prune;
    const isDown = webhookNamesOf(prune.live).some((name) => webhooksDown.has(name));
    if (isDown) return { ...prune, rank: Math.min(prune.rank, DeletionRank.blockingWebhook) };
    return inUse.get(prune) ? { ...prune, rank: DeletionRank.crdInUse } : prune;
  });
}
