// The revision that a run leaves in its inventory.
import type { Execution } from '../applier/execution.js';
import { hasDocument, type DocumentName } from '../inventory/inventory.js';
import { createSecret, deleteSecret, isStored, secretsFor, type Document } from '../inventory/revisions.js';
import { rejectionOf, type ApiError } from '../kube/errors.js';
import type { KubeObject } from '../model/object.js';
import { listed } from '../model/text.js';
import { changesOf, hooksToStore, isPlannedChange, readStoredHooks, type Plan } from '../plan/index.js';

/** Without `hooks`, the next plan only shows them in full. */
const IF_UNSTORED: Partial<Record<DocumentName, string>> = {
  generated: 'The values that the chart generated are not stored, so the next deploy must find them in the objects.',
  deleteHooks: 'The delete hooks are not stored, so destroy cannot run them and will need hooks: false.',
};

function numberOf(plan: Plan): number {
  const last = plan.inventory.history.revision?.number ?? 0;
  return plan.release?.revision ?? Math.max(1, last + Number(changesOf(plan).some(isPlannedChange)));
}

/** Those to store before the first write. The render has read the generated values, so they need no second read. */
export function changedDocumentsOf({ policy, release, inventory, changedDeleteHooks }: Plan): Document[] {
  const content = release?.generated;
  const isAsStored = content === undefined ? !hasDocument(inventory.history, 'generated') : release?.isGeneratedStored;
  const generated: Document[] = policy.makesRevision && !isAsStored ? [{ name: 'generated', content }] : [];
  return changedDeleteHooks ? [...generated, changedDeleteHooks] : generated;
}

function namesOf(secrets: KubeObject[]): string[] {
  return secrets.map(({ metadata }) => metadata.name);
}

/** Gives the server's refusal, if there is one. */
async function createAll(secrets: KubeObject[], { transaction, cluster }: Execution): Promise<ApiError | undefined> {
  const create = async (secret: KubeObject): Promise<ApiError | undefined> => {
    const { name } = secret.metadata;
    const refusal = await rejectionOf(transaction.send(name, () => createSecret(secret, cluster)));
    if (!refusal) transaction.markLanded(name);
    else if (!refusal.isInDoubt) transaction.removeSpareSecret(name);
    return refusal;
  };
  return (await Promise.all(secrets.map(create))).find(Boolean);
}

/**
 * For an `apply`, before its first write to an object: a password that it generated must outlive a kill. The inventory
 * names the Secrets before they are created. The number and the documents then change at once, and the caller saves that.
 */
export async function storeRevision(documents: Document[], execution: Execution): Promise<void> {
  const { plan, transaction, clients } = execution;
  const writes = documents.map(({ name, content }) => ({
    name,
    secrets: content === undefined ? [] : secretsFor(content, transaction.inventory),
  }));
  const coming = writes.flatMap(({ secrets }) => namesOf(secrets));
  transaction.addSpareSecrets(coming);
  if (coming.length > 0) await transaction.save();
  const refusals = await Promise.all(writes.map(({ secrets }) => createAll(secrets, execution)));

  transaction.setRevision(numberOf(plan));
  for (const [index, { name, secrets }] of writes.entries()) {
    const [refusal, effect] = [refusals[index], IF_UNSTORED[name]];
    transaction.setDocument(name, refusal ? 'unstored' : secrets.length > 0 ? namesOf(secrets) : undefined);
    if (refusal && effect) clients.emit({ type: 'warning', message: `${effect} The server says: ${refusal.message}` });
  }
}

/** At the end of an `apply`, for the next plan to compare its hooks with. */
export async function storeHooks(execution: Execution): Promise<void> {
  const { plan, applies, writes, hasFailed, cluster, transaction, clients } = execution;
  if (!plan.policy.hooks || !plan.policy.makesRevision || !changesOf(plan).some(isPlannedChange)) return;
  // After a failure, the hooks that the run did not reach stay as they last ran.
  const current = hooksToStore([...applies.values()].filter(({ key }) => !hasFailed || writes.has(key)));
  if (hasFailed && current.size === 0) return;
  const earlier = hasFailed ? await readStoredHooks(plan.inventory, cluster, clients.redactor) : [];
  const hooks = [...new Map([...earlier, ...current]).values()];
  const document: Document = { name: 'hooks', content: hooks.length > 0 ? hooks : undefined };
  if (await isStored(document, plan.inventory, cluster)) return;
  await storeRevision([document], execution);
  // The stored inventory must stop counting on the old Secrets before they are deleted.
  if (transaction.inventory.history.spareSecrets) await transaction.save();
}

/** After a rollback, the earlier documents go with the restored objects. A first deploy has none but its own. */
export async function restoreRevision({ plan, transaction }: Execution): Promise<void> {
  const { revision, installing } = plan.inventory.history;
  if (installing) return;
  const changed = changedDocumentsOf(plan);
  for (const { name } of changed)
    transaction.setDocument(name, revision?.unstored?.includes(name) ? 'unstored' : revision?.documents?.[name]);
  transaction.setRevision(numberOf(plan), revision?.rolledBackTo ?? revision?.number ?? 1);
  // The stored inventory must stop counting on the newer Secrets before they are deleted.
  if (changed.length > 0) await transaction.save();
}

/** Deletes the Secrets that no document uses. One that this user may not delete stays named, for a later run. */
export async function deleteSpareSecrets({ transaction, cluster, clients }: Execution): Promise<void> {
  const { inventory } = transaction;
  const names = inventory.history.spareSecrets ?? [];
  const remove = async (name: string): Promise<void> => {
    const wasFound = await deleteSecret(name, inventory, cluster);
    if (wasFound || !transaction.mayStillCreate(name)) transaction.removeSpareSecret(name);
  };
  const refusals = await Promise.all(names.map((name) => rejectionOf(remove(name))));
  const refusal = refusals.find(Boolean);
  if (!refusal) return;
  const left = names
    .filter((_, index) => refusals[index])
    .map((name) => `Secret ${inventory.address.namespace}/${name}`);
  const message = `kapply no longer needs ${listed(left)}, which it could not delete. The server says: ${refusal.message}`;
  clients.emit({ type: 'warning', message });
}

/** For a destroy, while it still has its permissions. */
export async function deleteRevision(execution: Execution): Promise<void> {
  const { transaction } = execution;
  const documents = Object.keys(transaction.inventory.history.revision?.documents ?? {}) as DocumentName[];
  for (const name of documents) transaction.setDocument(name, undefined);
  if (documents.length > 0) await transaction.save();
  await deleteSpareSecrets(execution);
}
