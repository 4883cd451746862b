// The server drops a field whose feature gate is off, and says nothing. See `dropDisabledFields` in
// https://github.com/kubernetes/kubernetes/blob/master/pkg/api/pod/util.go and the strategy of each other kind.
import type { Path } from '../model/json.js';

export interface GatedField {
  /** How its path ends, without the indexes of lists. */
  end: string;
  /** The value that asks for what a server without the feature does anyway. */
  value?: unknown;
  /** The server may remove what holds it too. */
  takesParent?: true;
}

/** The fields that Kubernetes 1.30 or a later version drops by default. */
const GATED_FIELDS: GatedField[] = [
  { end: 'spec.hostUsers', value: true },
  { end: 'spec.hostnameOverride' },
  { end: 'spec.resourceClaims' },
  { end: 'spec.resources' },
  { end: 'spec.workloadRef' },
  { end: 'securityContext.seLinuxChangePolicy', value: 'Recursive' },
  { end: 'securityContext.supplementalGroupsPolicy', value: 'Merge' },
  { end: 'matchLabelKeys' },
  { end: 'mismatchLabelKeys' },
  { end: 'volumes.image', takesParent: true },
  { end: 'sources.clusterTrustBundle' },
  { end: 'sources.podCertificate' },
  { end: 'resizePolicy' },
  { end: 'restartPolicyRules' },
  { end: 'resources.claims' },
  { end: 'lifecycle.stopSignal', takesParent: true },
  { end: 'valueFrom.fileKeyRef' },
  { end: 'volumeMounts.recursiveReadOnly', value: 'Disabled' },
  { end: 'StatefulSet.spec.updateStrategy.rollingUpdate.maxUnavailable', value: 1 },
  { end: 'spec.managedBy', value: 'kubernetes.io/job-controller' },
  { end: 'spec.successPolicy' },
  { end: 'scaleUp.tolerance' },
  { end: 'scaleDown.tolerance' },
  { end: 'spec.trafficDistribution' },
  { end: 'spec.volumeAttributesClassName' },
];

/** Undefined unless a feature gate stands before this field of a built-in kind. */
export function gatedFieldAt(kind: string, path: Path): GatedField | undefined {
  const field = ['', kind, ...path.filter((step) => typeof step === 'string')].join('.');
  return path[0] === 'spec' ? GATED_FIELDS.find(({ end }) => field.endsWith(`.${end}`)) : undefined;
}
