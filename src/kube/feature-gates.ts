// The server drops a field whose feature gate is off, and says nothing. See the functions named `dropDisabled…` in
// https://github.com/kubernetes/kubernetes/blob/master/pkg/api/pod/util.go and in the strategy of each kind.

/** Fields of built-in kinds that some supported server drops, by their name. */
const GATED_FIELDS = new Set([
  ...['hostUsers', 'hostnameOverride', 'resourceClaims', 'claims', 'resizePolicy', 'restartPolicyRules', 'stopSignal'],
  ...['supplementalGroupsPolicy', 'seLinuxChangePolicy', 'recursiveReadOnly', 'fileKeyRef', 'clusterTrustBundle'],
  ...['podCertificate', 'matchLabelKeys', 'mismatchLabelKeys', 'maxUnavailable', 'tolerance', 'successPolicy'],
  ...['managedBy', 'trafficDistribution', 'volumeAttributesClassName'],
]);

/** The value that stands for what a server without the feature does anyway. */
const WITHOUT_FEATURE: Record<string, unknown> = {
  hostUsers: true,
  maxUnavailable: 1,
  recursiveReadOnly: 'Disabled',
  supplementalGroupsPolicy: 'Merge',
};

export function isGatedField(name: string): boolean {
  return GATED_FIELDS.has(name);
}

export function needsFeature(name: string, value: unknown): boolean {
  return isGatedField(name) && value !== WITHOUT_FEATURE[name];
}
