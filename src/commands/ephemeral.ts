import { startEphemeralCluster } from '../ephemeral/cluster.js';
import { installCrds } from '../ephemeral/crds.js';
import { UserError } from '../model/errors.js';
import type { Outcome } from '../model/events.js';
import { isPreview, type Settings } from '../model/settings.js';
import { withConnection, type Connected, type Run } from './connection.js';
import { applyBase } from './ephemeral-base.js';
import { checkDeferred } from './ephemeral-checks.js';
import { openEphemeralSession } from './ephemeral-session.js';
import { COMMANDS } from './perform.js';
import { preview } from './preview.js';
import { readManifests } from './session.js';

/** No controller runs there, so nothing can be awaited. And all that is there was put there by this run. */
const THROWAWAY: Partial<Settings> = {
  wait: false,
  rollback: false,
  inventoryPolicy: 'AdoptAll',
  context: undefined,
  server: undefined,
};

/** The images and values are meant for the manifests. */
const AS_WRITTEN: Partial<Settings> = {
  images: [],
  helmValues: [],
  vars: undefined,
  secretVars: undefined,
  locals: undefined,
  outputs: undefined,
};

async function installGivenCrds(connected: Connected): Promise<void> {
  const { settings, cluster, signal, emit } = connected;
  const { manifests, errors } = await readManifests(
    { ...connected, settings: { ...settings, ...AS_WRITTEN } },
    settings.crds,
  ).catch((error: unknown) => {
    const isAboutFiles = error instanceof UserError && !signal.aborted;
    throw isAboutFiles ? new UserError(`The input crds cannot be read: ${error.message}`, error.source) : error;
  });
  const [broken] = errors;
  if (broken) throw new UserError(broken.message, broken.source);
  const objects = manifests.map(({ object }) => object);
  const installed = await installCrds(cluster, objects, signal);
  if (installed.length === 0) emit({ type: 'warning', message: 'The files of the input crds hold no CRD.' });
}

async function prepareAndRun(connected: Connected): Promise<Outcome> {
  const { settings, cluster, signal } = connected;
  if (settings.crds.length > 0) await installGivenCrds(connected);
  if (settings.base.length > 0) {
    await applyBase(connected);
    await cluster.discover({ refresh: true });
  }
  const session = await openEphemeralSession(connected);
  return isPreview(settings.command)
    ? preview(session, (plan) => checkDeferred(plan, signal))
    : COMMANDS[settings.command](session);
}

/** Runs a command against a throwaway control plane. The user's kubeconfig is never read. */
export async function withEphemeralCluster(run: Run): Promise<Outcome> {
  const { host, signal, emit } = run;
  const { kubernetesVersion, inventory: name, inventoryNamespace, namespace = 'default' } = run.settings;
  // Said now if it can be: the comment that reports a failed start is found by its inventory.
  const inventory = name && { name, namespace: inventoryNamespace ?? namespace };
  if (inventory) emit({ type: 'started', target: { server: 'ephemeral', inventory, ephemeral: true } });
  emit({ type: 'note', message: 'Starting the ephemeral cluster.' });
  const ephemeral = await startEphemeralCluster({ kubernetesVersion, env: host.env, signal });
  const inside: Run = {
    ...run,
    settings: { ...run.settings, ...THROWAWAY, kubeconfig: ephemeral.kubeconfig },
    host: { ...host, confirm: undefined },
  };
  try {
    return await withConnection(inside, prepareAndRun);
  } finally {
    await ephemeral.stop();
  }
}
