import { isMissingRight, type ApiError } from '../cluster/api.js';
import { groupBy } from '../model/collections.js';
import { groupKindOf } from '../model/identity.js';
import { invalid, type Removal } from './change.js';
import type { PlanContext } from './context.js';
import { isRefusal, unreachableWebhookOf } from './refusals.js';
import { webhookNamesOf } from './webhooks.js';

async function refusalOf({ id, resource, live }: Removal, { cluster }: PlanContext): Promise<ApiError | undefined> {
  try {
    if (resource) await cluster.delete(resource, { ...id, uid: live?.metadata.uid ?? '' }, { dryRun: true });
    return undefined;
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return error;
  }
}

/**
 * Dry-runs one deletion for each kind and namespace. That shows a missing right before any write, and a webhook that is
 * down and would block the rest, though it is due to go itself. A policy's objection may pass, so it is met later.
 */
export async function tryDeletions(removals: Removal[], context: PlanContext): Promise<Removal[]> {
  if (!context.willWrite) return removals;
  const deletions = removals.filter(({ action }) => action === 'delete');
  const samples = [...groupBy(deletions, ({ id }) => `${groupKindOf(id)}/${id.namespace}`).values()];
  const refusals = new Map(
    await Promise.all(samples.map(async ([sample]) => [sample, await refusalOf(sample, context)] as const)),
  );
  const webhooksDown = new Set([...refusals.values()].map(unreachableWebhookOf));
  return removals.map((removal) => {
    const refusal = refusals.get(removal);
    if (isMissingRight(refusal)) return invalid(removal, `A right is missing: ${refusal.message}`);
    const blocksDeletions = webhookNamesOf(removal.live).some((name) => webhooksDown.has(name));
    return blocksDeletions ? { ...removal, blocksDeletions } : removal;
  });
}
