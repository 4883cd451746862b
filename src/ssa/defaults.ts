import { at, toJson } from '../model/json.js';
import type { FieldSet, KubeObject } from '../model/object.js';
import type { FieldChange } from '../model/report.js';
import { isGranular, pathElementsOf, undeclared, type Fields } from './field-set.js';

/** The commonest defaults of built-in kinds, by the name of their field. */
const USUAL_DEFAULTS: Record<string, unknown[]> = {
  apiGroup: ['rbac.authorization.k8s.io'],
  apiVersion: ['v1'],
  backoffLimit: [6],
  completionMode: ['NonIndexed'],
  completions: [1],
  defaultMode: [0o644],
  dnsPolicy: ['ClusterFirst'],
  externalTrafficPolicy: ['Cluster'],
  failureThreshold: [3],
  imagePullPolicy: ['IfNotPresent'],
  internalTrafficPolicy: ['Cluster'],
  kind: ['PersistentVolumeClaim'],
  manualSelector: [false],
  parallelism: [1],
  periodSeconds: [10],
  persistentVolumeClaimRetentionPolicy: [{ whenDeleted: 'Retain', whenScaled: 'Retain' }],
  podManagementPolicy: ['OrderedReady'],
  podReplacementPolicy: ['TerminatingOrFailed'],
  progressDeadlineSeconds: [600],
  protocol: ['TCP'],
  resources: [{}],
  restartPolicy: ['Always'],
  revisionHistoryLimit: [10],
  schedulerName: ['default-scheduler'],
  scheme: ['HTTP'],
  scope: ['*'],
  securityContext: [{}],
  sessionAffinity: ['None'],
  status: [{ phase: 'Pending' }],
  strategy: [{ type: 'RollingUpdate', rollingUpdate: { maxSurge: '25%', maxUnavailable: '25%' } }],
  successThreshold: [1],
  suspend: [false],
  terminationGracePeriodSeconds: [30],
  terminationMessagePath: ['/dev/termination-log'],
  terminationMessagePolicy: ['File'],
  timeoutSeconds: [1],
  type: ['Opaque', 'ClusterIP'],
  updateStrategy: [{ type: 'RollingUpdate', rollingUpdate: { partition: 0 } }],
  volumeMode: ['Filesystem'],
};

/** Whether an estimate takes away a value that the server will most likely put back. */
export function dropsUsualDefault({ op, path, before }: FieldChange): boolean {
  if (op !== 'remove' || /(^data|labels|annotations|[sS]elector)\.\w+$/.test(path)) return false;
  const values = at(USUAL_DEFAULTS, path.slice(path.lastIndexOf('.') + 1)) as unknown[] | undefined;
  return values?.some((value) => toJson(value) === toJson(before)) ?? false;
}

/** More fields of a pod that the server fills in. */
const OTHER_DEFAULTS =
  /^(serviceAccount|serviceAccountName|enableServiceLinks|preemptionPolicy|priority|hostPort|path|service|expirationSeconds|divisor|pullPolicy)$/;
const VOLUME_WITH_DEFAULTS = /\]\.(azureDisk|iscsi|rbd|scaleIO)\.\w+$/;

/** Whether the server gives the field of a built-in kind a value when it has none. */
export function isDefaultedField(path: string): boolean {
  const name = path.slice(path.lastIndexOf('.') + 1);
  return Object.hasOwn(USUAL_DEFAULTS, name) || OTHER_DEFAULTS.test(name) || VOLUME_WITH_DEFAULTS.test(path);
}

const SERVICE_ACCOUNT_FIELDS = ['f:serviceAccountName', 'f:serviceAccount'];

function accountFieldsBeside(removed: Fields): Fields {
  const found: FieldSet = {};
  for (const step of pathElementsOf(removed)) {
    const below = step === 'f:metadata' ? undefined : accountFieldsBeside(removed?.[step]);
    if (below) found[step] = below;
    if (SERVICE_ACCOUNT_FIELDS.includes(step)) for (const field of SERVICE_ACCOUNT_FIELDS) found[field] = {};
  }
  return isGranular(found) ? found : undefined;
}

/** The server copies each of a pod's two ServiceAccount fields from the other, so both must be removed together. */
export function removedServiceAccountFields(ours: Fields, declared: KubeObject): Fields {
  return undeclared(accountFieldsBeside(undeclared(ours, declared)), declared);
}
