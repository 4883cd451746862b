// The revision that a run leaves in its inventory.
import type { Execution } from '../applier/execution.js';
import type { DocumentName } from '../inventory/inventory.js';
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

/** The inventory names the Secrets before they are created, and counts on them once all exist. The caller saves that. */
async function storeDocuments(documents: readonly Document[], execution: Execution): Promise<void> {
  const { transaction, clients } = execution;
  const writes = documents.map(({ name, content }) => ({
    name,
    secrets: content === undefined ? [] : secretsFor(content, transaction.inventory),
  }));
  const coming = writes.flatMap(({ secrets }) => namesOf(secrets));
  transaction.addSpareSecrets(coming);
  if (coming.length > 0) await transaction.save();

  const store = async ({ name, secrets }: (typeof writes)[number]): Promise<void> => {
    const refusal = await createAll(secrets, execution);
    if (!refusal) return transaction.setDocument(name, secrets.length > 0 ? namesOf(secrets) : undefined);
    transaction.setDocument(name, 'unstored');
    const effect = IF_UNSTORED[name];
    if (effect) clients.emit({ type: 'warning', message: `${effect} The server says: ${refusal.message}` });
  };
  await Promise.all(writes.map(store));
}

/** For an `apply`, before its first write to an object: a password that it generated must outlive a kill. */
export function storeRevision(execution: Execution): Promise<void> {
  execution.transaction.setRevision(numberOf(execution.plan));
  return storeDocuments(execution.plan.documents, execution);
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
  await storeDocuments([document], execution);
  // The stored inventory must stop counting on the old Secrets before they are deleted.
  if (transaction.inventory.history.spareSecrets) await transaction.save();
}

/** After a rollback, destroy is to run the hooks that go with the restored objects. A first deploy has none but its own. */
export async function restoreDeleteHooks({ plan, transaction }: Execution): Promise<void> {
  const { revision, installing } = plan.inventory.history;
  if (installing || !plan.documents.some(({ name }) => name === 'deleteHooks')) return;
  const wasUnstored = revision?.unstored?.includes('deleteHooks');
  transaction.setDocument('deleteHooks', wasUnstored ? 'unstored' : revision?.documents?.deleteHooks);
  await transaction.save();
}

/** Deletes the Secrets that no document uses. One that this user may not delete stays named. Gives those. */
export async function deleteSpareSecrets({ transaction, cluster }: Execution): Promise<string[]> {
  const { inventory } = transaction;
  const names = inventory.history.spareSecrets ?? [];
  const remove = async (name: string): Promise<void> => {
    const wasFound = await deleteSecret(name, inventory, cluster);
    if (wasFound || !transaction.mayStillCreate(name)) transaction.removeSpareSecret(name);
  };
  const refusals = await Promise.all(names.map((name) => rejectionOf(remove(name))));
  return names.filter((_, index) => refusals[index]);
}

/** For a destroy, while it still has its permissions. */
export async function deleteRevision(execution: Execution): Promise<void> {
  const { transaction, clients } = execution;
  const { history, address } = transaction.inventory;
  const documents = Object.keys(history.revision?.documents ?? {}) as DocumentName[];
  for (const name of documents) transaction.setDocument(name, undefined);
  if (documents.length > 0) await transaction.save();
  const left = (await deleteSpareSecrets(execution)).map((name) => `Secret ${address.namespace}/${name}`);
  if (left.length > 0)
    clients.emit({ type: 'warning', message: `This user may not delete ${listed(left, 10)}. Do that with kubectl.` });
}
