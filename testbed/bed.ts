import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  CERTIFICATE_FILE,
  kubeconfigFor,
  SERVICE_ACCOUNT_KEY_FILE,
  startControlPlane,
  type Access,
  type ControlPlane,
  type ControlPlaneOptions,
} from '../src/ephemeral/control-plane.js';
import { Client } from './client.js';
import { eventually } from './eventually.js';
import { startKubelet } from './kubelet/kubelet.js';
import { ensureTools } from './tools.js';

/** What another process needs to use a bed. */
interface BedInfo extends Access {
  /** An admin's kubeconfig, as text and as a file. */
  kubeconfig: string;
  kubeconfigPath: string;
  /** The folder of the binaries, with kubectl, helm and kustomize. */
  tools: string;
  /** A certificate for 127.0.0.1 and localhost that `certificateAuthority` vouches for: for a proxy or a webhook. */
  tls: { cert: string; key: string };
}

interface Bed extends BedInfo, Pick<ControlPlane, 'restartApiServer' | 'stop'> {}

interface BedOptions extends Pick<ControlPlaneOptions, 'flags' | 'files'> {
  /** Leaves out the controllers, the scheduler and the kubelet. */
  apiOnly?: boolean;
  /** With `false` there is no node, so pods stay Pending. */
  node?: boolean;
}

const CLIENT_FLAGS = [
  '--kubeconfig=kubeconfig',
  '--leader-elect=false',
  '--secure-port=0',
  '--kube-api-qps=1000',
  '--kube-api-burst=2000',
];
const CONTROLLER_FLAGS = [
  // The simulated node sends no heartbeats and attaches no disks.
  '--controllers=*,-nodelifecycle,-attachdetach',
  `--service-account-private-key-file=${SERVICE_ACCOUNT_KEY_FILE}`,
  `--root-ca-file=${CERTIFICATE_FILE}`,
  '--flex-volume-plugin-dir=plugins',
];

/** A real control plane with a simulated node. */
export async function startBed({ apiOnly = false, node = true, flags = [], files }: BedOptions = {}): Promise<Bed> {
  const tools = await ensureTools();
  const plane = await startControlPlane({
    binaries: tools,
    flags: ['--kubelet-preferred-address-types=InternalIP', ...flags],
    files,
  });
  const { server, certificateAuthority, token, sandbox } = plane;
  const kubelet = new AbortController();
  const stop = (): Promise<void> => {
    kubelet.abort();
    return plane.stop();
  };
  try {
    const kubeconfig = kubeconfigFor(plane);
    const kubeconfigPath = join(sandbox.folder, 'kubeconfig');
    writeFileSync(kubeconfigPath, kubeconfig);
    const tls = { cert: certificateAuthority, key: readFileSync(join(sandbox.folder, 'apiserver.key'), 'utf8') };
    if (!apiOnly) {
      const client = new Client(plane);
      const daemons = [
        sandbox.start(join(tools, 'kube-controller-manager'), [...CLIENT_FLAGS, ...CONTROLLER_FLAGS]),
        sandbox.start(join(tools, 'kube-scheduler'), CLIENT_FLAGS),
      ];
      if (node) await startKubelet(client, tls, kubelet.signal);
      const serviceAccount = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } };
      const working = eventually(
        async () => kubelet.signal.aborted || (await client.get(serviceAccount)) !== undefined,
        120_000,
      );
      const outcome = await Promise.race([working, ...daemons.map(({ ended }) => ended)]);
      if (typeof outcome !== 'boolean') throw outcome;
    }
    const restartApiServer: Bed['restartApiServer'] = (whileDown) => plane.restartApiServer(whileDown);
    return { server, certificateAuthority, token, kubeconfig, kubeconfigPath, tools, tls, restartApiServer, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
