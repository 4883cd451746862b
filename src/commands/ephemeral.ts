import { ignoring } from '../cluster/api.js';
import { NAMESPACES } from '../cluster/resources.js';
import { startEphemeralCluster } from '../ephemeral/cluster.js';
import { installCrds, withoutConversionWebhook } from '../ephemeral/crds.js';
import { UserError } from '../model/errors.js';
import type { Event, Outcome } from '../model/events.js';
import { idOf } from '../model/identity.js';

import { ResultFold } from '../model/result.js';
import { isPreview, type Settings } from '../model/settings.js';
import { counted } from '../model/words.js';
import { isKind } from '../plan/kinds.js';
import { deploy } from './deploy.js';
import { checkDeferred } from './ephemeral-checks.js';
import { preview } from './preview.js';
import { openSession, readManifests, withConnection, type Connected, type Run, type Session } from './session.js';

/** No controller runs there, so nothing can be awaited. And all that is there was put there by this run. */
const WITHOUT_CONTROLLERS: Partial<Settings> = {
  wait: false,
  rollback: false,
  inventoryPolicy: 'AdoptAll',
  context: undefined,
  server: undefined,
};

async function installGivenCrds(connected: Connected): Promise<void> {
  const { settings, cluster, signal } = connected;
  if (settings.crds.length === 0) return;
  const plain = {
    ...settings,
    images: [],
    helmValues: [],
    vars: undefined,
    secretVars: undefined,
    locals: undefined,
    outputs: undefined,
  };
  const { manifests, findings } = await readManifests({ ...connected, settings: plain }, settings.crds);
  const [broken] = findings;
  if (broken) throw new UserError(broken.message, broken.source);
  await installCrds(
    cluster,
    manifests.map(({ object }) => object),
    signal,
  );
}

/** Opens a session whose manifests fit this cluster, and creates the Namespaces that they use and do not declare. */
async function openPreparedSession(connected: Connected): Promise<Session> {
  const session = await openSession(connected);
  const { cluster, namespace, store, set } = session;
  const manifests = set.manifests.map((manifest) => ({
    ...manifest,
    object: withoutConversionWebhook(manifest.object),
  }));
  const ids = manifests.map(({ object }) => idOf(object));
  const names = new Set([namespace, store.address.namespace, ...ids.map((id) => id.namespace).filter(Boolean)]);
  for (const id of ids) if (isKind(id, 'Namespace')) names.delete(id.name);
  const create = (name: string): Promise<unknown> =>
    cluster.create(NAMESPACES, { apiVersion: 'v1', kind: 'Namespace', metadata: { name } }).catch(ignoring(409, 422));
  await Promise.all([...names].map(create));
  return { ...session, set: { ...set, manifests } };
}

/** The pull request may be the very fix for a broken base, so whatever goes wrong here is only a warning. */
async function applyBase(connected: Connected): Promise<void> {
  const { settings, emit, signal } = connected;
  if (settings.base.length === 0) return;
  const fold = new ResultFold('apply');
  const asBase: Partial<Settings> = {
    command: 'apply',
    manifests: settings.base,
    validationPolicy: 'SkipInvalid',
    allowEmpty: true,
    expectPlan: undefined,
    outputs: undefined,
  };
  const consequence = 'so the plan may show more than this change';
  try {
    const quiet = {
      ...connected,
      settings: { ...settings, ...asBase },
      emit: (event: Event) => fold.add(event),
      stop: () => undefined,
    };
    await deploy(await openPreparedSession(quiet));
  } catch (error) {
    if (signal.aborted || !(error instanceof UserError)) throw error;
    emit({ type: 'warning', message: `The base could not be applied, ${consequence}: ${error.message}` });
  }
  const faulty = fold.result.objects.filter(({ status }) => ['invalid', 'failed', 'timed-out'].includes(status));
  const [first] = faulty;
  if (!first) return;
  const place = first.source ? `${first.source.file}:${first.source.line}: ` : '';
  emit({
    type: 'warning',
    message: `${counted(faulty.length, 'object')} of the base could not be applied, ${consequence}. ${place}${first.message}`,
  });
}

/** Runs a command against a throwaway control plane. The user's kubeconfig is never read. */
export async function withEphemeralCluster(
  run: Run,
  command: (session: Session) => Promise<Outcome>,
): Promise<Outcome> {
  const { host, signal, emit } = run;
  emit({ type: 'note', message: 'Starting an ephemeral cluster.' });
  const ephemeral = await startEphemeralCluster({
    kubernetesVersion: run.settings.kubernetesVersion,
    env: host.env,
    signal,
  });
  const settings = { ...run.settings, ...WITHOUT_CONTROLLERS, kubeconfig: ephemeral.kubeconfig };
  try {
    return await withConnection({ ...run, settings, host: { ...host, confirm: undefined } }, async (connected) => {
      await installGivenCrds(connected);
      await applyBase(connected);
      if (settings.crds.length + settings.base.length > 0) await connected.cluster.discover({ refresh: true });
      const session = await openPreparedSession(connected);
      return isPreview(settings.command) ? preview(session, (plan) => checkDeferred(plan, signal)) : command(session);
    });
  } finally {
    await ephemeral.stop();
  }
}
