import { updatesOnDelete } from '../../kube/pods.js';
import type { DaemonSet } from '../../kube/types.js';
import { ready, UNOBSERVED, type Health } from '../health.js';
import { isObserved } from '../status.js';
import { readyWithOutdated, tooFew } from './replicas.js';

export function daemonSetHealth(set: DaemonSet): Health {
  if (!isObserved(set)) return UNOBSERVED;
  const { desiredNumberScheduled: wanted = 0, updatedNumberScheduled: updated = 0, numberAvailable } = set.status ?? {};
  if (wanted === 0) return ready('Ready, but no node is eligible to run it.');
  return (
    tooFew(updated, updatesOnDelete(set) ? 0 : wanted, 'updated') ??
    tooFew(numberAvailable, wanted, 'ready') ??
    readyWithOutdated(wanted - updated, true)
  );
}
