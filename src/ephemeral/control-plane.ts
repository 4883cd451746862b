import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { get } from 'node:https';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatKubeconfig } from '../cluster/login/kubeconfig.js';
import { UserError } from '../model/errors.js';
import { Sandbox, type Daemon } from './sandbox.js';

export interface ControlPlaneOptions {
  /** The folder that holds `etcd` and `kube-apiserver`. */
  binaries: string;
  signal?: AbortSignal;
  /** Where the private folder is made. */
  temporaryFolder?: string;
  /** More flags for the API server. Paths are relative to the private folder. */
  flags?: string[];
  /** Written to the private folder first, by name. */
  files?: Record<string, string>;
  /** Checks of `/readyz` that are not worth waiting for. */
  skippedChecks?: string[];
}

/** How to reach a control plane as one user. */
export interface Access {
  server: string;
  /** PEM. */
  certificateAuthority: string;
  token: string;
}

export interface ControlPlane extends Access {
  sandbox: Sandbox;
  /** Kills the API server, and starts it again on the same port with the same data. */
  restartApiServer(whileDown?: () => Promise<unknown>): Promise<void>;
  stop(): Promise<void>;
}

/** Files in the private folder. The API server makes its own certificate, for 127.0.0.1 and localhost. */
export const CERTIFICATE_FILE = 'apiserver.crt';
export const SERVICE_ACCOUNT_KEY_FILE = 'service-account.key';

const START_LIMIT_SECONDS = 120;
const POLL_MS = 25;
const PORT_ATTEMPTS = 3;

/** A socket in the private folder, so etcd needs no login. etcd wants the form host:port and takes it as a file name. */
const ETCD_URL = 'unix://etcd:0';
const ETCD_FLAGS = [
  '--data-dir=data',
  `--listen-client-urls=${ETCD_URL}`,
  `--advertise-client-urls=${ETCD_URL}`,
  '--listen-peer-urls=unix://peer:0',
  '--unsafe-no-fsync',
  // Even a single etcd member waits for an election before it serves.
  '--heartbeat-interval=10',
  '--election-timeout=100',
];
const API_SERVER_FLAGS = [
  `--etcd-servers=${ETCD_URL}`,
  '--bind-address=127.0.0.1',
  '--advertise-address=127.0.0.1',
  '--endpoint-reconciler-type=none',
  '--cert-dir=.',
  '--token-auth-file=tokens.csv',
  '--anonymous-auth=false',
  '--authorization-mode=RBAC',
  '--allow-privileged',
  '--profiling=false',
  `--service-account-key-file=${SERVICE_ACCOUNT_KEY_FILE}`,
  `--service-account-signing-key-file=${SERVICE_ACCOUNT_KEY_FILE}`,
  '--service-account-issuer=https://kubernetes.default.svc',
  '--service-cluster-ip-range=10.96.0.0/16',
];

export function kubeconfigFor({ server, certificateAuthority, token }: Access, namespace?: string): string {
  const cluster = { server, 'certificate-authority-data': Buffer.from(certificateAuthority).toString('base64') };
  return formatKubeconfig('ephemeral', cluster, { token }, namespace);
}

/** Starts etcd and an API server on loopback, behind a fresh admin token. A start that fails leaves nothing behind. */
export async function startControlPlane(options: ControlPlaneOptions): Promise<ControlPlane> {
  const { binaries, signal, flags = [], skippedChecks = [] } = options;
  signal?.throwIfAborted();
  const sandbox = new Sandbox(options.temporaryFolder ?? tmpdir());
  try {
    const etcd = sandbox.start(join(binaries, 'etcd'), ETCD_FLAGS);
    const token = randomBytes(32).toString('hex');
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'prime256v1' });
    const files = {
      'tokens.csv': `${token},admin,admin,system:masters\n`,
      [SERVICE_ACCOUNT_KEY_FILE]: privateKey.export({ type: 'sec1', format: 'pem' }),
      ...options.files,
    };
    for (const [name, text] of Object.entries(files)) await writeFile(join(sandbox.folder, name), text);

    let apiServer: Daemon;
    const serve = async (port: number): Promise<Access> => {
      const args = [...API_SERVER_FLAGS, `--secure-port=${port}`, ...flags];
      apiServer = sandbox.start(join(binaries, 'kube-apiserver'), args);
      const server = `https://127.0.0.1:${port}`;
      const probe = async (): Promise<Access | undefined> => {
        const certificateAuthority = await readFile(join(sandbox.folder, CERTIFICATE_FILE), 'utf8');
        const access = { server, certificateAuthority, token };
        const checks = `/readyz?${skippedChecks.map((check) => `exclude=${check}`).join('&')}`;
        // No check waits for the built-in namespaces.
        const isReady = (await answers(access, checks)) && (await answers(access, '/api/v1/namespaces/default'));
        return isReady ? access : undefined;
      };
      return await pollWhileAlive(probe, [etcd, apiServer], signal);
    };
    const access = await onFreePort(serve);
    return {
      ...access,
      sandbox,
      async restartApiServer(whileDown): Promise<void> {
        await apiServer.kill();
        await whileDown?.();
        await serve(Number(new URL(access.server).port));
      },
      stop: () => sandbox.close(),
    };
  } catch (error) {
    await sandbox.close();
    throw error;
  }
}

/** Another program may take the port between our finding it free and the API server's binding it. */
async function onFreePort<T>(serve: (port: number) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    const listener = createServer().listen(0, '127.0.0.1');
    await once(listener, 'listening');
    const { port } = listener.address() as AddressInfo;
    await once(listener.close(), 'close');
    try {
      return await serve(port);
    } catch (error) {
      const taken = error instanceof UserError && error.message.includes('address already in use');
      if (!taken || attempt === PORT_ATTEMPTS) throw error;
    }
  }
}

async function pollWhileAlive<T>(
  probe: () => Promise<T | undefined>,
  daemons: Daemon[],
  signal: AbortSignal | undefined,
): Promise<T> {
  const deadline = Date.now() + START_LIMIT_SECONDS * 1000;
  let failure: UserError | undefined;
  for (const { ended } of daemons) void ended.then((error) => (failure ??= error));
  while (Date.now() < deadline) {
    const found = await probe().catch(() => undefined);
    signal?.throwIfAborted();
    if (failure) throw new UserError(`The ephemeral cluster did not start: ${failure.message}`);
    if (found) return found;
    await sleep(POLL_MS);
  }
  throw new UserError(`The ephemeral cluster was not ready after ${START_LIMIT_SECONDS} seconds.`);
}

function answers({ server, certificateAuthority, token }: Access, path: string): Promise<boolean> {
  const options = { ca: certificateAuthority, headers: { authorization: `Bearer ${token}` }, agent: false };
  return new Promise((resolve, reject) => {
    // The port accepts connections well before anything answers, and a cancel must not wait for that.
    get(server + path, { ...options, signal: AbortSignal.timeout(1000) }, (response) => {
      resolve(response.resume().statusCode === 200);
    }).on('error', reject);
  });
}
