// The revision that a run leaves in its inventory.
import type { Execution } from '../applier/execution.js';
import type { DocumentName } from '../inventory/inventory.js';
import { createSecret, deleteSecret, ignoringUnreadable, readDocument, secretsFor } from '../inventory/revisions.js';
import { rejectionOf } from '../kube/errors.js';
import { digestOf } from '../model/json.js';
import { changesOf, hooksToStore, isPlannedChange, type Plan } from '../plan/index.js';

/** Without its hooks, the next plan only shows them in full. */
const IF_UNSTORED: Partial<Record<DocumentName, string>> = {
  generated: 'The values that the chart generated are not stored, so the next deploy must find them in the objects.',
  deleteHooks: 'The delete hooks are not stored, so destroy cannot run them and will need hooks: false.',
};

function numberOf(plan: Plan): number {
  const last = plan.inventory.history.revision?.number ?? 0;
  return plan.release?.revision ?? Math.max(1, last + Number(changesOf(plan).some(isPlannedChange)));
}

/** The inventory names the Secrets before they are created, and counts on them only once all of them exist. */
async function storeDocument(name: DocumentName, content: unknown, execution: Execution): Promise<void> {
  const { plan, transaction, cluster, clients } = execution;
  if (content === undefined) return transaction.setDocument(name, undefined);
  const stored = await readDocument(plan.inventory, name, cluster).catch(ignoringUnreadable);
  if (stored !== undefined && digestOf(stored) === digestOf(content)) return;

  const secrets = secretsFor(content, plan.inventory);
  const names = secrets.map(({ metadata }) => metadata.name);
  transaction.addSpareSecrets(names);
  await transaction.save();
  const create = (secret: (typeof secrets)[number]): Promise<void> =>
    transaction
      .send(secret.metadata.name, () => createSecret(secret, cluster))
      .then(() => transaction.markLanded(secret.metadata.name));
  const rejection = (await Promise.all(secrets.map((secret) => rejectionOf(create(secret))))).find(Boolean);
  if (rejection && IF_UNSTORED[name])
    clients.emit({ type: 'warning', message: `${IF_UNSTORED[name]} The server says: ${rejection.message}` });
  // Older passwords are better than none, but older hooks may delete the wrong thing.
  if (rejection && name === 'generated') return;
  transaction.setDocument(name, rejection ? 'unstored' : names);
}

/**
 * For an `apply`, before its first write to an object: a password that it generated must outlive a kill. Gives whether
 * the inventory has to be saved for a document that has changed.
 */
export async function storeRevision(execution: Execution): Promise<boolean> {
  const { plan, transaction } = execution;
  transaction.setRevision(numberOf(plan));
  await storeDocument('generated', plan.release?.generated, execution);
  const [before, after] = [plan, transaction].map(({ inventory }) => ({ ...inventory.history.revision, number: 0 }));
  return digestOf(before) !== digestOf(after);
}

/** Once an `apply` has succeeded, for the next plan to compare its hooks with. */
export async function storeHooks(execution: Execution): Promise<void> {
  const { plan, applies, hasFailed } = execution;
  if (plan.policy.hooks && !plan.policy.isDestroy && !hasFailed && changesOf(plan).some(isPlannedChange))
    await storeDocument('hooks', hooksToStore(applies.values()), execution);
}

/** Deletes the Secrets that no document uses. One that this user may not delete stays named, for a later run. */
export async function deleteSpareSecrets({ transaction, cluster }: Execution): Promise<void> {
  const { inventory } = transaction;
  const remove = async (name: string): Promise<void> =>
    transaction.removeSpareSecret(name, { wasFound: await deleteSecret(name, inventory, cluster) });
  await Promise.all((inventory.history.spareSecrets ?? []).map((name) => rejectionOf(remove(name))));
}

/** For a destroy, while it still has its permissions. */
export async function deleteRevision(execution: Execution): Promise<void> {
  const { transaction } = execution;
  const { history } = transaction.inventory;
  const documents = Object.keys(history.revision?.documents ?? {}) as DocumentName[];
  for (const name of documents) transaction.setDocument(name, undefined);
  if (documents.length > 0) await transaction.save();
  await deleteSpareSecrets(execution);
}
