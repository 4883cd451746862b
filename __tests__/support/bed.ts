// Importing this file starts the shared bed, if nothing has yet.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter } from 'node:path';
import { kubeconfigFor } from '../../src/ephemeral/control-plane.js';
import type { BedInfo } from '../../testbed/bed.js';
import { Client, type Json } from '../../testbed/client.js';
import { eventually } from '../../testbed/eventually.js';
import { object, unique } from './objects.js';
import { start } from './process.js';
import { workspace } from './workspace.js';

async function sharedBed(): Promise<BedInfo> {
  const file = process.env.KAPPLY_BED;
  if (!file) throw new Error('This tier of tests has no bed.');
  if (!existsSync(file)) writeFileSync(`${file}.wanted`, '');
  const description = await eventually(() => JSON.parse(readFileSync(file, 'utf8')), 240_000);
  if (description.error) throw new Error(description.error);
  return description;
}

export const bed = await sharedBed();
export const admin = new Client(bed);
process.env.PATH = `${bed.tools}${delimiter}${process.env.PATH}`;

export interface TestNamespace {
  name: string;
  /** An admin for whom objects with no namespace are in this one. */
  admin: Client;
  /** An admin's kubeconfig, as text, whose context names this namespace. */
  kubeconfig: string;
}

/** Namespaces are never deleted: the bed is thrown away whole. */
export async function freshNamespace(prefix = 'test'): Promise<TestNamespace> {
  const name = unique(prefix);
  await admin.create(object('v1', 'Namespace', name));
  const scoped = new Client(bed, name);
  // Pods are refused until it exists, and the controller that makes it may be busy.
  await scoped.apply(object('v1', 'ServiceAccount', 'default'));
  return { name, admin: scoped, kubeconfig: kubeconfigFor(bed, name) };
}

export interface Rule {
  /** All groups, unless given. */
  apiGroups?: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

/** A user with `rules` in one namespace and `clusterRules` everywhere, both in force by the time this resolves. */
export async function userWith(
  namespace: string,
  rules: Rule[],
  clusterRules: Rule[] = [],
): Promise<{ username: string; token: string; kubeconfig: string }> {
  const name = unique('user');
  const username = `system:serviceaccount:${namespace}:${name}`;
  const scoped = new Client(bed, namespace);
  const group = 'rbac.authorization.k8s.io';
  const grant = async (kind: string, granted: Rule[]): Promise<void> => {
    const [first] = granted;
    if (!first) return;
    await scoped.create(
      object(`${group}/v1`, kind, name, { rules: granted.map((rule) => ({ apiGroups: ['*'], ...rule })) }),
    );
    const binding = { roleRef: { apiGroup: group, kind, name }, subjects: [{ kind: 'User', name: username }] };
    await scoped.create(object(`${group}/v1`, `${kind}Binding`, name, binding));
    const resourceAttributes = {
      namespace: kind === 'Role' ? namespace : '',
      group: first.apiGroups?.[0],
      resource: first.resources[0],
      verb: first.verbs[0],
      name: first.resourceNames?.[0],
    };
    const review: Json = object('authorization.k8s.io/v1', 'SubjectAccessReview', '', {
      spec: { user: username, resourceAttributes },
    });
    await eventually(async () => (await admin.create(review)).status.allowed);
  };
  await Promise.all([
    scoped.create(object('v1', 'ServiceAccount', name)),
    grant('Role', rules),
    grant('ClusterRole', clusterRules),
  ]);
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
  const { token } = (await admin.request('POST', path, { spec: {} })).status;
  return { username, token, kubeconfig: kubeconfigFor({ ...bed, token }, namespace) };
}

/** Applies a CRD and waits until its objects can be listed. */
export async function installCrd(definition: Json): Promise<void> {
  const { group, names, versions } = (await admin.apply(definition)).spec;
  for (const { name } of versions.filter((version: Json) => version.served)) {
    await eventually(() => admin.list(`${group}/${name}`, names.kind));
  }
}

const home = workspace().path;

function tool(name: string) {
  /** Runs as an admin and gives standard output. A failure rejects. */
  return async (args: string[], options: { input?: string; cwd?: string } = {}): Promise<string> => {
    const env = { PATH: process.env.PATH, HOME: home, KUBECONFIG: bed.kubeconfigPath };
    const { code, stdout, log } = await start(name, args, { ...options, env }).finished;
    if (code !== 0) throw new Error(`${name} ${args.join(' ')} failed:\n${log}`);
    return stdout;
  };
}

export const kubectl = tool('kubectl');
export const helm = tool('helm');
