// Waits for PVCs to get the size that they ask for.
import { resizeHealth } from '../health/kinds/storage.js';
import { progressing, sentence, type Health } from '../health/health.js';
import { ignoring } from '../kube/errors.js';
import { EVENTS, isKind, PVCS } from '../kube/kinds.js';
import type { Pvc } from '../kube/types.js';
import { isLarger, mustGrow, requestOf, type Resize } from '../kube/volumes.js';
import { formatDuration } from '../model/duration.js';
import { nameOf } from '../model/object.js';
import type { Apply } from '../plan/index.js';

import { ObjectFailure, type Execution } from './execution.js';

const POLL_MS = 500;
/** How long a resizer gets to begin, and a kubelet to grow the file system, before the run goes on without them. */
const NEXT_STEP_MS = 5000;

/** Older resizers tell of an error in an event alone. */
async function lastWarningOn({ metadata }: Pvc, { cluster }: Execution): Promise<string> {
  const query = { namespace: metadata.namespace, fieldSelector: `involvedObject.uid=${metadata.uid},type=Warning` };
  const events = await cluster.list(EVENTS, query).catch(ignoring(403));
  const message = events?.items.at(-1)?.message;
  return message ? ` ${sentence('Its last warning', message)}` : '';
}

/** Unless `isAwaited`, it is enough that each PVC asks for its size. A timeout of 0 is no limit. */
export async function untilResized(
  apply: Apply,
  read: () => Promise<Resize[]>,
  { isAwaited, timeout }: { isAwaited: boolean; timeout: number },
  execution: Execution,
): Promise<void> {
  const { id } = apply;
  const { emit } = execution.clients;

  const healthOf = (resize: Resize): Health | undefined => {
    if (mustGrow(resize)) return progressing(`The PVC ${resize.pvc.metadata.name} cannot grow until it is bound.`);
    return isAwaited ? resizeHealth(resize.pvc) : undefined;
  };
  const started = performance.now();
  for (let changedAt = started, lastSeen = ''; ; await execution.sleep(POLL_MS)) {
    const pending = (await read()).flatMap((resize) => {
      const health = healthOf(resize);
      return health && health.state !== 'ready' ? { ...health, pvc: resize.pvc } : [];
    });
    const failure = pending.find(({ state }) => state === 'failed');
    if (failure) throw new ObjectFailure({ status: 'failed', message: failure.message });
    const busy = pending.find(({ tentative }) => !tentative);
    const [first] = busy ? [busy] : pending;
    if (!first) return;

    const [now, seen] = [performance.now(), pending.map(({ message }) => message).join()];
    if (seen !== lastSeen) emit({ type: 'waiting', id, message: first.message });
    if (seen !== lastSeen) [changedAt, lastSeen] = [now, seen];
    const isLate = timeout > 0 && now - started > timeout;
    if (busy && isLate) {
      const message = `${busy.message}${await lastWarningOn(busy.pvc, execution)} The limit is ${formatDuration(timeout)}.`;
      throw new ObjectFailure({ status: 'timed-out', message });
    }
    if (!busy && (isLate || now - changedAt > NEXT_STEP_MS)) {
      for (const { message } of pending) emit({ type: 'warning', message: `${nameOf(id)}: ${message}` });
      return;
    }
  }
}

/** For a declared PVC that this change has made larger. */
export async function untilPvcHasGrown(apply: Apply, timeout: number, execution: Execution): Promise<void> {
  const { id, live, body } = apply;
  if (apply.type !== 'update' || !isKind(live, 'PersistentVolumeClaim') || !isKind(body, 'PersistentVolumeClaim'))
    return;
  const size = requestOf(body);
  if (!size || !isLarger(size, requestOf(live))) return;
  const read = async (): Promise<Resize[]> => {
    const pvc = await execution.cluster.get(PVCS, id);
    return pvc ? [{ pvc, size: requestOf(pvc) ?? size }] : [];
  };
  await untilResized(apply, read, { isAwaited: true, timeout }, execution);
}
