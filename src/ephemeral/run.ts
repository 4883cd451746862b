import type { Cluster } from '../cluster/api.js';
import { UserError } from '../model/errors.js';
import type { Outcome } from '../model/events.js';
import { withConnection, type Run } from '../session/connection.js';
import { openSession, readManifests, type Session } from '../session/session.js';
import { applyBase } from './base.js';
import { startEphemeralCluster } from './cluster.js';
import { installCrds } from './crds.js';
import { fitToEphemeralCluster } from './session.js';

async function installGivenCrds(run: Run, cluster: Cluster): Promise<void> {
  const { settings, signal, emit } = run;
  // The images and values are meant for the manifests.
  const source = { entries: settings.crds, settings: { images: [], helmValues: [] } };
  const { manifests, errors } = await readManifests(run, cluster, source).catch((error: unknown) => {
    const isAboutFiles = error instanceof UserError && !signal.aborted;
    throw isAboutFiles ? new UserError(`The input crds cannot be read: ${error.message}`, error.source) : error;
  });
  if (errors[0]) throw new UserError(errors[0].message, errors[0].source);
  const installed = await installCrds(
    cluster,
    manifests.map(({ object }) => object),
    signal,
  );
  if (installed.length === 0) emit({ type: 'warning', message: 'The files of the input crds hold no CRD.' });
}

/** Runs `work` against a throwaway control plane. The user's kubeconfig is never read. */
export async function withEphemeralSession(run: Run, work: (session: Session) => Promise<Outcome>): Promise<Outcome> {
  const { settings, host, signal, emit } = run;
  const { kubernetesVersion, inventory: name, inventoryNamespace, namespace = 'default', maxRequests } = settings;
  // Said now if it can be: the comment that reports a failed start is found by its inventory.
  const inventory = name && { name, namespace: inventoryNamespace ?? namespace };
  if (inventory) emit({ type: 'started', target: { server: 'ephemeral', inventory, ephemeral: true } });
  emit({ type: 'note', message: 'Starting the ephemeral cluster.' });
  const ephemeral = await startEphemeralCluster({ kubernetesVersion, env: host.env, signal });
  return withConnection(run, { kubeconfig: ephemeral.kubeconfig, maxRequests }, async (cluster) => {
    if (settings.crds.length > 0) await installGivenCrds(run, cluster);
    if (settings.base.length > 0) {
      await applyBase(run, cluster);
      await cluster.discover({ refresh: true });
    }
    return work(await fitToEphemeralCluster(await openSession(run, cluster), settings.command));
  }).finally(() => ephemeral.stop());
}
