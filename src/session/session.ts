import { setMaxListeners } from 'node:events';
import type { Address, Cluster } from '../cluster/api.js';
import { loadHealthRules } from '../health/assess.js';
import type { Assess } from '../health/health.js';
import type { ChartContext } from '../helm/chart.js';
import { readChartContext } from '../helm/release.js';
import type { Origin } from '../inventory/inventory.js';
import { InventoryStore } from '../inventory/store.js';
import { loadManifests } from '../manifests/load.js';
import type { LoadOptions } from '../manifests/options.js';
import { normalEntriesOf } from '../manifests/origin.js';
import { UserError } from '../model/errors.js';
import type { Notice } from '../model/events.js';
import type { ManifestSet } from '../model/manifest.js';
import { Label } from '../model/object.js';
import type { Settings } from '../model/settings.js';
import type { Run } from './connection.js';
import { isAnyInstalledByHelm, readReleaseState } from './release-state.js';

/** A run with its cluster, its manifests and its inventory. */
export interface Session extends Run {
  cluster: Cluster;
  /** For objects that name none. */
  namespace: string;
  manifests: ManifestSet;
  origin: Origin;
  store: InventoryStore;
  assess: Assess;
}

/** Which files to read, and with which values. */
interface ManifestSource extends Pick<LoadOptions, 'entries' | 'settings' | 'imagesMayMatchNothing'> {
  /** A chart is rendered as the last deploy rendered it, and not as the next would. */
  isAsLastDeploy?: boolean;
  isInstalledByHelm?: boolean;
}

export const NO_MANIFESTS: ManifestSet = { manifests: [], errors: [], outputSources: [], outputs: () => ({}) };

const CHECK_SERVER_MS = 3000;

function namespaceOf({ settings }: Run, cluster: Cluster): string {
  return settings.namespace ?? cluster.defaultNamespace ?? 'default';
}

export function readManifests(run: Run, cluster: Cluster, source: ManifestSource): Promise<ManifestSet> {
  const { settings, host, redactor, emit } = run;
  const stopper = new AbortController();
  const signal = AbortSignal.any([run.signal, stopper.signal]);
  setMaxListeners(0, signal);
  let check: NodeJS.Timeout | undefined;
  let rendered: ManifestSet['release'];
  const chartContext = async (): Promise<ChartContext> => {
    const [release, namespace] = [settings.releaseName ?? settings.inventory, namespaceOf(run, cluster)];
    if (!release) throw new UserError('A chart needs the input inventory, which names its release.');

    const store = new InventoryStore(cluster, addressOf(settings, namespace, NO_MANIFESTS));
    // Helm would wait for ever for the answer to a `lookup`, so a slow render ends if kapply's own requests get none.
    check ??= setInterval(() => {
      const { lost } = cluster;
      store.read().catch(() => lost.aborted && stopper.abort(lost.reason));
    }, CHECK_SERVER_MS);
    const options = { ...source, inventoryPolicy: settings.inventoryPolicy };
    const state = readReleaseState(cluster, store.read(), { name: release, namespace }, options);
    const context = await readChartContext(cluster, { release, namespace }, state);
    rendered = { name: release, revision: 1, isUpgrade: context.isUpgrade, takeover: (await state).takeover };
    return context;
  };
  const warn = (notice: Notice): void => emit({ type: 'warning', ...notice });
  return loadManifests({ ...source, host, redactor, signal, chartContext, warn })
    .then((manifests) => ({ ...manifests, release: rendered }))
    .finally(() => clearInterval(check));
}

function addressOf(
  settings: Settings,
  namespace: string,
  { inventoryTemplate: template, errors }: ManifestSet,
): Address {
  const written = template?.object.metadata;
  const name = settings.inventory ?? written?.name;
  if (!name) {
    // The broken document may be the inventory template.
    if (errors[0]) throw new UserError(errors[0].message, errors[0].source);
    throw new UserError(
      'The input inventory is required, or --inventory on the command line. Choose a name, such as that of the application, for the ConfigMap that records what this deploy owns.',
    );
  }
  const address = { name, namespace: settings.inventoryNamespace ?? written?.namespace ?? namespace };
  if (!written || (written.name === name && (written.namespace ?? address.namespace) === address.namespace))
    return address;
  const message = `This inventory template names another inventory than the inputs do, ${address.namespace}/${name}.`;
  throw new UserError(message, template.source);
}

function sourceOf(settings: Settings): ManifestSource {
  const { command, inventory, manifests } = settings;
  // A destroy reads manifests only to find the inventory's name, so broken files cannot stand in its way.
  const entries = inventory && (command === 'destroy' || command === 'plan-destroy') ? [] : manifests;
  return { entries, settings, isAsLastDeploy: command === 'status' || command === 'reconcile' };
}

/** Without Helm's record, only the chart's objects tell a takeover from an install. It is then rendered again. */
async function readManifestsToDeploy(run: Run, cluster: Cluster, source: ManifestSource): Promise<ManifestSet> {
  const read = await readManifests(run, cluster, source);
  const mayBeTakeover =
    read.release?.isUpgrade === false && !source.isAsLastDeploy && run.settings.inventoryPolicy !== 'MustMatch';
  const objects = mayBeTakeover ? read.manifests.map(({ object }) => object) : [];
  if (objects.length === 0 || !(await isAnyInstalledByHelm(objects, namespaceOf(run, cluster), cluster))) return read;
  return readManifests(run, cluster, { ...source, isInstalledByHelm: true });
}

export async function openSession(run: Run, cluster: Cluster, source = sourceOf(run.settings)): Promise<Session> {
  const { settings, host, emit } = run;
  const namespace = namespaceOf(run, cluster);
  const start = (manifests: ManifestSet): Address => {
    const [inventory, ephemeral] = [addressOf(settings, namespace, manifests), settings.cluster === 'ephemeral'];
    emit({ type: 'started', target: { server: ephemeral ? 'ephemeral' : cluster.server, inventory, ephemeral } });
    return inventory;
  };
  const [manifests, assess] = await Promise.all([
    source.entries.length > 0 ? readManifestsToDeploy(run, cluster, source) : NO_MANIFESTS,
    loadHealthRules(settings.healthChecks),
  ]).catch((error: unknown) => {
    // The comment that reports this is found by its inventory.
    if (settings.inventory) start(NO_MANIFESTS);
    throw error;
  });
  const origin = { manifests: normalEntriesOf(source.entries, host.workspace), namespace };
  const templateId = manifests.inventoryTemplate?.object.metadata.labels?.[Label.inventoryId];
  const store = new InventoryStore(cluster, start(manifests), { templateId });
  return { ...run, cluster, namespace, manifests, origin, store, assess };
}
