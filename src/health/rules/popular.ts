import { groupKindOf, idOf } from '../../model/identity.js';
import { at } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import type { Health } from '../health.js';

/** When the value at a dotted path, as text, fits the pattern. A missing value reads as the empty text. */
type Row = [path: string, pattern: RegExp, state: Health['state'], message: string];

const AWAITS_STATUS: Row = ['status', /^$/, 'progressing', 'Its controller has not reported on it yet.'];

/** What the general rules miss, for kinds that many people deploy. The first row that fits decides. */
const POPULAR: Record<string, Row[]> = {
  'HelmRepository.source.toolkit.fluxcd.io': [['spec.type', /^oci$/, 'ready', '']],
  'OpenTelemetryCollector.opentelemetry.io': [
    ['spec.mode', /^sidecar$/, 'ready', ''],
    ['status.scale.statusReplicas', /^(\d+)\/\1$/, 'ready', ''],
    ['status.scale.statusReplicas', /\//, 'progressing', 'Not all of its collectors are ready.'],
  ],
  'Rollout.argoproj.io': [
    ['status.pauseConditions.0.reason', /./, 'ready', 'Paused at a step of its rollout, which is not finished.'],
  ],
  'VolumeSnapshot.snapshot.storage.k8s.io': [['status.readyToUse', /^$/, 'progressing', 'It is not ready to use.']],
  'CephCluster.ceph.rook.io': [['status.ceph.health', /ERR/, 'failed', 'Ceph reports HEALTH_ERR.']],
  'Certificate.cert-manager.io': [AWAITS_STATUS],
  'Kafka.kafka.strimzi.io': [AWAITS_STATUS],
};

export function popularHealth(object: KubeObject): Health | undefined {
  const fits = ([path, pattern]: Row): boolean => {
    const value = at(object, ...path.split('.'));
    return pattern.test(typeof value === 'string' ? value : (JSON.stringify(value) ?? ''));
  };
  const row = POPULAR[groupKindOf(idOf(object))]?.find(fits);
  return row && { state: row[2], message: row[3] };
}
