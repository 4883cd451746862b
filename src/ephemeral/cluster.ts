import { UserError } from '../model/errors.js';
import { findBinaries, type BinariesOptions } from './binaries.js';
import { kubeconfigFor, startControlPlane } from './control-plane.js';

interface EphemeralCluster {
  /** The text of an admin's kubeconfig. */
  kubeconfig: string;
  stop(): Promise<void>;
}

const DISABLED_ADMISSION = [
  // No webhook server runs here.
  'MutatingAdmissionWebhook',
  'ValidatingAdmissionWebhook',
  // These plugins need a controller, to make the default ServiceAccount, or to remove a PVC's finalizer.
  'ServiceAccount',
  'StorageObjectInUseProtection',
];

/**
 * Conversion webhooks and APIServices make the API server call an address that a manifest chose, and the manifest may
 * come from a fork. All such calls go to a proxy socket that does not exist, so they fail at once and reach nothing.
 */
const NO_EGRESS = {
  apiVersion: 'apiserver.k8s.io/v1beta1',
  kind: 'EgressSelectorConfiguration',
  egressSelections: ['cluster', 'controlplane'].map((name) => ({
    name,
    connection: { proxyProtocol: 'HTTPConnect', transport: { uds: { udsName: 'no-egress-from-ephemeral-cluster' } } },
  })),
};

/** An API server with no controllers and no nodes. The caller stops it, after an abort too. */
export async function startEphemeralCluster(options: BinariesOptions): Promise<EphemeralCluster> {
  if (process.platform === 'win32') throw new UserError('cluster: ephemeral needs Linux or macOS.');
  const plane = await startControlPlane({
    binaries: await findBinaries(options),
    signal: options.signal,
    temporaryFolder: options.env.RUNNER_TEMP || options.env.TMPDIR || undefined,
    flags: [
      `--disable-admission-plugins=${DISABLED_ADMISSION.join(',')}`,
      '--egress-selector-config-file=egress.json',
      // Without its controller, the garbage collector's finalizers would stay for good.
      '--enable-garbage-collector=false',
      // These two features slow the start, and help only with many clients.
      '--watch-cache=false',
      '--enable-priority-and-fairness=false',
    ],
    files: { 'egress.json': JSON.stringify(NO_EGRESS) },
    // The admin needs no role, and may bind one that does not exist yet.
    skippedChecks: ['poststarthook/rbac/bootstrap-roles'],
  });
  return { kubeconfig: kubeconfigFor(plane), stop: () => plane.stop() };
}
