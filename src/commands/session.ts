import type { Address } from '../cluster/api.js';
import { loadHealthRules } from '../health/assess.js';
import type { Assess } from '../health/health.js';
import { InventoryStore } from '../inventory/store.js';
import { ignoring } from '../kube/errors.js';
import { SECRETS } from '../kube/resources.js';
import { loadManifests } from '../manifests/load.js';
import type { ChartContext } from '../manifests/options.js';
import { Label } from '../model/annotations.js';
import { UserError } from '../model/errors.js';
import { apiVersionOf } from '../model/identity.js';
import type { ManifestSet } from '../model/manifest.js';
import { followsLastDeploy } from '../model/settings.js';
import type { Connected } from './connection.js';

/** A run with its cluster, its manifests and its inventory. */
export interface Session extends Connected {
  set: ManifestSet;
  store: InventoryStore;
  assess: Assess;
  destroying: boolean;
}

export const NO_MANIFESTS: ManifestSet = { manifests: [], errors: [], outputSources: [], outputs: () => ({}) };

async function chartContextOf({ cluster, settings, namespace }: Connected): Promise<ChartContext> {
  const release = settings.inventory;
  if (!release) throw new UserError('A chart needs the input inventory, which names its release.');
  const store = new InventoryStore(
    cluster,
    { namespace: settings.inventoryNamespace ?? namespace, name: release },
    { finalizer: false },
  );
  const helmRecords = { namespace, labelSelector: `owner=helm,name=${release}`, metadataOnly: true };
  const [{ resources }, kubeVersion, kubeconfig, { history }] = await Promise.all([
    cluster.discover(),
    cluster.version(),
    cluster.kubeconfig(),
    store.read(),
  ]);
  const isInstall = followsLastDeploy(settings.command) ? history.lastDeploy?.wasInstall : history.installing;
  const isUpgrade =
    !isInstall || Boolean((await cluster.list(SECRETS, helmRecords).catch(ignoring(403)))?.items.length);
  const apiVersions = resources.flatMap((one) => [apiVersionOf(one), `${apiVersionOf(one)}/${one.kind}`]);
  return { release, namespace, isUpgrade, kubeVersion, kubeconfig, apiVersions: [...new Set(apiVersions)] };
}

export function readManifests(connected: Connected, entries: string[]): Promise<ManifestSet> {
  const { settings, host, redactor, signal, emit } = connected;
  const chartContext = (): Promise<ChartContext> => chartContextOf(connected);
  return loadManifests({
    entries,
    settings,
    host,
    redactor,
    signal,
    chartContext,
    imagesMayMatchNothing: connected.isBase,
    warn: (problem) => emit({ type: 'warning', ...problem }),
  });
}

function addressOf({ settings, namespace }: Connected, { inventoryTemplate: template, errors }: ManifestSet): Address {
  const written = template?.object.metadata;
  const name = settings.inventory ?? written?.name;
  if (!name) {
    const [broken] = errors;
    throw broken
      ? new UserError(broken.message, broken.source)
      : new UserError(
          'The input inventory is required, or --inventory on the command line. Choose a name, such as that of the application, for the ConfigMap that records what this deploy owns.',
        );
  }
  const address = { name, namespace: settings.inventoryNamespace ?? written?.namespace ?? namespace };
  if (written && (written.name !== name || (written.namespace ?? address.namespace) !== address.namespace)) {
    throw new UserError(
      `This inventory template names another inventory than the inputs do, ${address.namespace}/${name}.`,
      template.source,
    );
  }
  return address;
}

export async function openSession(connected: Connected): Promise<Session> {
  const { settings, cluster, emit } = connected;
  const destroying = settings.command === 'destroy' || settings.command === 'plan-destroy';
  const announce = (inventory: Address): void => {
    const ephemeral = settings.cluster === 'ephemeral';
    emit({ type: 'started', target: { server: ephemeral ? 'ephemeral' : cluster.server, inventory, ephemeral } });
  };
  // A destroy reads manifests only to find the inventory's name, so broken files cannot stand in its way.
  const needsManifests = settings.manifests.length > 0 && !(destroying && settings.inventory);
  const [read, assess] = await Promise.all([
    needsManifests ? readManifests(connected, settings.manifests) : NO_MANIFESTS,
    loadHealthRules(settings.healthChecks),
  ]).catch((error: unknown) => {
    // The comment that reports this is found by its inventory.
    if (settings.inventory) announce(addressOf(connected, NO_MANIFESTS));
    throw error;
  });
  const address = addressOf(connected, read);
  announce(address);
  const templateId = read.inventoryTemplate?.object.metadata.labels?.[Label.inventoryId];
  const store = new InventoryStore(cluster, address, { templateId, finalizer: settings.finalizer && !destroying });
  return { ...connected, set: destroying ? NO_MANIFESTS : read, store, assess, destroying };
}
