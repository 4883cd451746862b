import { ApiError, isRejection, unreachableWebhookOf } from '../../kube/errors.js';
import { isForbidden } from '../../kube/forbidden.js';
import { CRD, isKind, scopeOf } from '../../kube/kinds.js';
import { webhookNamesOf } from '../../kube/webhooks.js';
import { groupBy } from '../../model/collections.js';
import { idOf, keyOf } from '../../model/identity.js';
import { textAt } from '../../model/json.js';
import { invalid, type Removal } from '../change.js';
import type { PlanContext } from '../context.js';
import { DeletionRank } from '../order/rank.js';

async function refusalOf({ id, resource, live }: Removal, { cluster }: PlanContext): Promise<ApiError | undefined> {
  try {
    if (resource) await cluster.delete(resource, { ...id, uid: live?.metadata.uid ?? '' }, { dryRun: true });
    return undefined;
  } catch (error) {
    if (!isRejection(error)) throw error;
    return error;
  }
}

/** Whether a CRD takes along objects of others that only their operator can release. */
async function hasFinalizedStrangers({ live }: Removal, context: PlanContext): Promise<boolean> {
  const { cluster, catalog, inventory } = context;
  const resource = catalog.discovery.find(
    textAt(live, 'spec', 'group') ?? '',
    textAt(live, 'spec', 'names', 'kind') ?? '',
  );
  if (!resource) return false;
  try {
    const { items } = await cluster.list(resource, { metadataOnly: true });
    return items.some((item) => item.metadata.finalizers?.length && !inventory.entries.has(keyOf(idOf(item))));
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return false;
  }
}

async function answersTo<T>(removals: Removal[], ask: (removal: Removal) => Promise<T>): Promise<Map<Removal, T>> {
  return new Map(await Promise.all(removals.map(async (removal) => [removal, await ask(removal)] as const)));
}

/**
 * Finds what would stop the deletions halfway. One dry run for each kind and namespace shows a missing right, and a
 * webhook that is down though it is due to go itself. A policy's objection may pass, so it is met later.
 */
export async function tryDeletions(removals: Removal[], context: PlanContext): Promise<Removal[]> {
  if (!context.willWrite) return removals;
  const deletions = removals.filter(({ action }) => action === 'delete');
  const alike = groupBy(deletions, ({ id }) => scopeOf(id));
  const samples = [...alike.values()].map(([first]) => first);
  const definitions = deletions.filter(({ id }) => isKind(id, CRD));
  const [refusals, inUse] = await Promise.all([
    answersTo(samples, (sample) => refusalOf(sample, context)),
    answersTo(definitions, (definition) => hasFinalizedStrangers(definition, context)),
  ]);
  const webhooksDown = new Set([...refusals.values()].map(unreachableWebhookOf));
  return removals.map((removal) => {
    const refusal = refusals.get(removal);
    if (isForbidden(refusal)) return invalid(removal, `A permission is missing: ${refusal.message}`);
    if (webhookNamesOf(removal.live).some((name) => webhooksDown.has(name)))
      return { ...removal, earlyRank: DeletionRank.blockingWebhook };
    return inUse.get(removal) ? { ...removal, earlyRank: DeletionRank.definitionInUse } : removal;
  });
}
