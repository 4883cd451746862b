import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { namespace, object, unique } from '../__tests__/support/objects.js';
import { workspace } from '../__tests__/support/workspace.js';
import { kubeconfigFor } from '../src/ephemeral/control-plane.js';
import { textAt } from '../src/model/json.js';
import { startBed } from '../testbed/bed.js';
import { Client } from '../testbed/client.js';
import type { Route } from './options.js';

const ROUND_TRIP_MS = 30;
const QUIET_MS = 400;
const LONGEST_UNREST_MS = 300_000;

const VERBS = { deployer: ['*'], reader: ['get', 'list', 'watch'] };
export type User = keyof typeof VERBS;

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['ResponseStarted', 'ResponseComplete'],
  rules: [{ level: 'Metadata', users: Object.keys(VERBS).map((user) => `system:serviceaccount:default:${user}`) }],
};

/** A control plane of the benchmark's own, and two ways to it. */
export interface Lab {
  admin: Client;
  /** The folder of the binaries. */
  tools: string;
  /** The tools' home folder. It lasts, so kubectl and Helm have their caches warm. */
  home: string;
  /** The path of a kubeconfig. */
  kubeconfig(route: Route, namespace: string, user?: User): string;
  newNamespace(): Promise<string>;
  /** How many requests the tools made since the last call, by the API server's audit log. */
  takeRequestCount(): number;
  /** Waits until the controllers have stopped writing. */
  quiet(): Promise<void>;
}

/** A ServiceAccount, as in real use: the admin is exempt from the server's flow control. Gives its token. */
async function createUser(admin: Client, name: User): Promise<string> {
  const rbac = 'rbac.authorization.k8s.io';
  await admin.create(object('v1', 'ServiceAccount', name));
  await admin.create(
    object(`${rbac}/v1`, 'ClusterRole', name, { rules: [{ apiGroups: ['*'], resources: ['*'], verbs: VERBS[name] }] }),
  );
  const roleRef = { apiGroup: rbac, kind: 'ClusterRole', name };
  const subjects = [{ kind: 'ServiceAccount', namespace: 'default', name }];
  await admin.create(object(`${rbac}/v1`, 'ClusterRoleBinding', name, { roleRef, subjects }));
  const path = `/api/v1/namespaces/default/serviceaccounts/${name}/token`;
  return textAt(await admin.request('POST', path, { spec: { expirationSeconds: 86_400 } }), 'status', 'token') ?? '';
}

/** A list's version is etcd's revision, which any write raises. */
async function quiet(admin: Client): Promise<void> {
  const deadline = Date.now() + LONGEST_UNREST_MS;
  for (let last: string | undefined; Date.now() < deadline; await sleep(QUIET_MS)) {
    const revision = textAt(await admin.request('GET', '/api/v1/namespaces?limit=1'), 'metadata', 'resourceVersion');
    if (revision === last) return;
    last = revision;
  }
  throw new Error('The controllers did not go quiet.');
}

export async function withLab<T>(use: (lab: Lab) => Promise<T>, { apiOnly = false } = {}): Promise<T> {
  const files = workspace();
  const auditLog = join(files.path, 'audit.log');
  const bed = await startBed({
    apiOnly,
    flags: ['--audit-policy-file=audit.json', `--audit-log-path=${auditLog}`, '--audit-log-maxsize=0'],
    files: { 'audit.json': JSON.stringify(AUDIT_POLICY) },
  });
  const relay = fork(new URL('relay.ts', import.meta.url), [new URL(bed.server).port, `${ROUND_TRIP_MS}`], {
    execArgv: ['--import', 'tsx'],
  });
  try {
    const [port] = (await once(relay, 'message')) as [number];
    const servers = { direct: bed.server, '30ms': `https://127.0.0.1:${port}` };
    const admin = new Client(bed);
    const tokens = { deployer: await createUser(admin, 'deployer'), reader: await createUser(admin, 'reader') };
    return await use({
      admin,
      tools: bed.tools,
      home: files.path,
      kubeconfig(route, inNamespace, user = 'deployer') {
        const name = `${user}-${route}-${inNamespace}.kubeconfig`;
        files.write({ [name]: kubeconfigFor({ ...bed, server: servers[route], token: tokens[user] }, inNamespace) });
        return join(files.path, name);
      },
      async newNamespace() {
        const name = unique('bench');
        await admin.create(namespace(name));
        return name;
      },
      takeRequestCount() {
        const count = readFileSync(auditLog, 'utf8').split('\n').length - 1;
        truncateSync(auditLog);
        return count;
      },
      quiet: () => quiet(admin),
    });
  } finally {
    relay.kill();
    await bed.stop();
  }
}
