import { hasCode, ignoring } from '../kube/errors.js';
import { BINDING_KINDS, isKind, namespaceKey } from '../kube/kinds.js';
import { roleKeyOf } from '../kube/references.js';
import { CONFIG_MAPS } from '../kube/resources.js';
import { groupBy } from '../model/collections.js';
import { listAt, textAt } from '../model/json.js';
import { annotationOf, type KubeObject } from '../model/object.js';
import type { Removal } from '../plan/change.js';
import type { Plan } from '../plan/plan.js';
import type { Ending, Execution } from './execution.js';

const LOOK_EVERY_MS = 200;

/** Sends the requests that may come after the deployer's rights, or its account, are gone. */
class LastRequests {
  private isLoggedOut = false;

  /** Undefined when the request is refused for that reason. */
  async send<T>(request: () => Promise<T>): Promise<T | undefined> {
    // The server hangs up on a dead credential, which makes each further request look like an outage worth waiting out.
    if (this.isLoggedOut) return undefined;
    try {
      return await request();
    } catch (error) {
      if (!hasCode(error, 401, 403)) throw error;
      this.isLoggedOut = error.code === 401;
      return undefined;
    }
  }
}

interface Finale {
  execution: Execution;
  requests: LastRequests;
  leave: () => Promise<void>;
}

function usernameOf(subject: unknown, namespace: string): string {
  const name = textAt(subject, 'name') ?? '';
  return textAt(subject, 'kind') === 'ServiceAccount'
    ? `system:serviceaccount:${textAt(subject, 'namespace') ?? namespace}:${name}`
    : name;
}

/** The deletions that would stop a destroy halfway: the deployer's own rights and account, and the inventory's Namespace. */
export async function lastToGo({ removals, context }: Plan): Promise<Set<Removal>> {
  const deletions = removals.filter(({ action }) => action === 'delete');
  const mayBeOwn = deletions.some(({ id }) => isKind(id, ...BINDING_KINDS) || isKind(id, 'ServiceAccount'));
  const user = mayBeOwn ? await context.cluster.whoAmI() : undefined;
  const names = new Set(user && [user.username, ...user.groups]);
  const isOwn = ({ id, live }: Removal): boolean => {
    if (isKind(id, ...BINDING_KINDS))
      return listAt(live, 'subjects').some((subject) => names.has(usernameOf(subject, id.namespace)));
    const account = isKind(id, 'ServiceAccount')
      ? id.name
      : live && annotationOf(live, 'kubernetes.io/service-account.name');
    return names.has(usernameOf({ kind: 'ServiceAccount', name: account }, id.namespace));
  };
  const own = deletions.filter(isOwn);
  const keys = new Set([
    namespaceKey(context.inventory.address.namespace),
    ...own.flatMap(({ id, key, live }) => [
      key,
      namespaceKey(id.namespace),
      live && isKind(id, ...BINDING_KINDS) ? roleKeyOf(live) : key,
    ]),
  ]);
  return new Set(deletions.filter(({ key }) => keys.has(key)));
}

/** A user who can no longer look has lost the rights that were to go. */
async function awaitGone({ id, resource, live }: Removal, { execution, requests }: Finale): Promise<Ending> {
  const { cluster, settings, waiter } = execution;
  for (const started = performance.now(); resource && settings.wait; await execution.pause(LOOK_EVERY_MS)) {
    const found = await requests.send(() => cluster.get(resource, id));
    if (!found || found.metadata.uid !== live?.metadata.uid) break;
    if (settings.pruneTimeout > 0 && performance.now() - started > settings.pruneTimeout)
      return waiter.gone(resource, found, { timeout: 1 });
  }
  return { status: 'done', message: '' };
}

/** The best owner of the others is cluster-wide, and is what ends the deployer's rights: a Namespace, else a binding. */
function fitnessToOwn({ id }: Removal): number {
  return (isKind(id, 'Namespace') ? 4 : 0) + (id.namespace ? 0 : 2) + (isKind(id, ...BINDING_KINDS) ? 1 : 0);
}

/** Makes one object the owner of the rest, so that one request deletes them all, though it ends the right to send more. */
async function deleteAsOne(group: Removal[], finale: Finale): Promise<void> {
  const { execution, requests, leave } = finale;
  const { cluster, around } = execution;
  const [keystone, ...rest] = group.toSorted((a, b) => fitnessToOwn(b) - fitnessToOwn(a));
  if (!keystone?.live) return;
  const { apiVersion, kind, metadata }: KubeObject = keystone.live;
  const ownership = { metadata: { ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }] } };
  for (const { id, resource } of rest) if (resource) await cluster.patch(resource, id, ownership).catch(ignoring(404));
  if (['', around.store.address.namespace].includes(keystone.id.namespace)) {
    await around.store.removeFinalizer();
    await cluster.patch(CONFIG_MAPS, around.store.address, ownership).catch(ignoring(403, 404));
    await leave();
  }
  for (const removal of [keystone, ...rest]) {
    const { id, resource, live } = removal;
    const deleted = await execution.attempt(removal, async () => {
      const send = async (): Promise<unknown> =>
        resource && cluster.delete(resource, { ...id, uid: live?.metadata.uid ?? '' });
      await (removal === keystone ? send() : requests.send(send));
      execution.wrote(removal, live);
      return awaitGone(removal, finale);
    });
    if (!deleted) return;
  }
}

/** Ends a destroy: deletes what had to stay until now, and the inventory. `leave` frees the lock while that is allowed. */
export async function finishDestroying(
  last: Set<Removal>,
  leave: () => Promise<void>,
  execution: Execution,
): Promise<void> {
  const { store, ledger } = execution.around;
  if (last.size === 0) return store.delete(ledger);
  if (ledger.exists) await store.save(ledger);

  // Only a cluster-wide object can own others across namespaces.
  const isJoined = [...last].some(({ id }) => !id.namespace);
  const groups = groupBy(last, ({ id }) => (isJoined ? store.address.namespace : id.namespace));
  const home = groups.get(store.address.namespace) ?? [];
  const finale = { execution, requests: new LastRequests(), leave };
  for (const group of groups.values()) if (group !== home && !execution.hasFailed) await deleteAsOne(group, finale);
  if (!execution.hasFailed) await deleteAsOne(home, finale);
  if (!execution.hasFailed) await finale.requests.send(() => store.delete(ledger));
}
