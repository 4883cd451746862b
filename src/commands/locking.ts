import { describeRunner } from '../inventory/history.js';
import { Lock } from '../inventory/lock.js';
import { isNamespaceMissing, isNamespaceTerminating, unreachableWebhookOf } from '../kube/errors.js';
import { isForbidden } from '../kube/forbidden.js';
import { messageOf, UserError } from '../model/errors.js';
import type { Session } from './session.js';

/** Gives false when the inventory's Namespace is missing or, for a destroy, is already being deleted. */
export async function tryToLock(lock: Lock, { destroying }: Session): Promise<boolean> {
  try {
    await lock.acquire();
    return true;
  } catch (error) {
    if (isNamespaceMissing(error) || (destroying && isNamespaceTerminating(error))) return false;
    if (isForbidden(error))
      throw new UserError(
        `The inventory and its lock are ConfigMaps, and a right to them is missing: ${error.message}`,
      );
    const webhook = unreachableWebhookOf(error);
    if (!webhook) throw error;
    throw new UserError(
      `The lock cannot be taken, as the webhook ${webhook} does not answer and blocks ConfigMaps. Repair its server, or use ` +
        `kubectl to delete its configuration or set its failurePolicy to Ignore, then run again. ${messageOf(error)}`,
    );
  }
}

/** The lock is not yet taken when `work` gets it, and is free again however `work` ends. */
export async function withLock<T>(session: Session, work: (lock: Lock) => Promise<T>): Promise<T> {
  const { cluster, store, settings, host, signal, unlockSignal, emit, stop } = session;
  const lock = new Lock(cluster, store.address, {
    holder: describeRunner(host.runner),
    timeout: settings.lockTimeout,
    signal,
    cleanupSignal: unlockSignal,
    onWait: (message) => emit({ type: 'note', message }),
    onLost: stop,
  });
  try {
    return await work(lock);
  } finally {
    await lock.release().catch((error: unknown) => {
      emit({ type: 'warning', message: `The lock could not be freed, and will expire by itself: ${messageOf(error)}` });
    });
  }
}
