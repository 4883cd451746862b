import { updatesOnDelete } from '../../kube/pods.js';
import { partitionOf } from '../../kube/rollout.js';
import type { StatefulSet } from '../../kube/types.js';
import type { Health } from '../health.js';
import { beforeObserved, readyWithOutdated, replicasOf, tooFew, tooMany } from './replicas.js';

export function statefulSetHealth(set: StatefulSet): Health {
  const { replicas = 0, updateRevision, currentRevision, ...status } = set.status ?? {};
  const wanted = replicasOf(set);
  const updated = status.updatedReplicas ?? (!updateRevision || updateRevision === currentRevision ? replicas : 0);
  const onDelete = updatesOnDelete(set);
  return (
    beforeObserved(set) ??
    tooFew(updated, onDelete ? 0 : wanted - partitionOf(set), 'updated') ??
    tooFew(set.spec?.minReadySeconds ? status.availableReplicas : status.readyReplicas, wanted, 'ready') ??
    tooMany(set) ??
    readyWithOutdated(wanted - updated, onDelete)
  );
}
