import { at } from '../../model/json.js';
import { groupKindOf, idOf, type KubeObject } from '../../model/object.js';
import { failed, progressing, ready, UNREPORTED, type Health } from '../health.js';

/** A rule fits when the value at its dotted path, as text, matches its pattern. A missing value is the empty text. */
type FieldRule = [path: string, pattern: RegExp, health: Health];

const AWAITS_STATUS: FieldRule = ['status', /^$/, UNREPORTED];

/** What the general rules miss, for kinds that many people deploy. The first rule that fits decides. */
const POPULAR: Record<string, FieldRule[]> = {
  'HelmRepository.source.toolkit.fluxcd.io': [['spec.type', /^oci$/, ready()]],
  'OpenTelemetryCollector.opentelemetry.io': [['spec.mode', /^sidecar$/, ready()]],
  'VolumeSnapshot.snapshot.storage.k8s.io': [['status.readyToUse', /^$/, progressing('It is not ready to use.')]],
  'CephCluster.ceph.rook.io': [['status.ceph.health', /ERR/, failed('Ceph reports HEALTH_ERR.')]],
  'FlinkSessionJob.flink.apache.org': [['status.jobStatus.state', /^RUNNING$/, ready()]],
  'Certificate.cert-manager.io': [AWAITS_STATUS],
  'Kafka.kafka.strimzi.io': [AWAITS_STATUS],
};

export function popularHealth(object: KubeObject): Health | undefined {
  const fits = ([path, pattern]: FieldRule): boolean => {
    const value = at(object, ...path.split('.'));
    return pattern.test(typeof value === 'string' ? value : (JSON.stringify(value) ?? ''));
  };
  return POPULAR[groupKindOf(idOf(object))]?.find(fits)?.[2];
}
