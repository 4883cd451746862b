import { withoutConversionWebhook } from '../ephemeral/crds.js';
import { progressing, ready, type Assess } from '../health/health.js';
import { ignoring } from '../kube/errors.js';
import { CRD, isKind } from '../kube/kinds.js';
import { NAMESPACES } from '../kube/resources.js';
import { idOf } from '../model/identity.js';
import { isPreview, type Command } from '../model/settings.js';
import type { Connected } from './connection.js';
import { openSession, type Session } from './session.js';

/** Health where no controller runs. Only a CRD gets a status, as the API server itself gives it. */
function withoutControllers(assess: Assess, command: Command): Assess {
  if (command === 'status') return assess;
  return (object) => {
    const health = assess(object);
    if (isKind(idOf(object), CRD) || health.state === 'ready') return health;
    // What a controller would supply is unknown to a plan. And a deploy would await a hook or a dependency in vain.
    return isPreview(command) ? progressing('') : ready('Not awaited, as nothing runs in an ephemeral cluster.');
  };
}

/** Opens a session that fits a throwaway cluster, and creates the Namespaces that its manifests use and do not declare. */
export async function openEphemeralSession(connected: Connected): Promise<Session> {
  const session = await openSession(connected);
  const { cluster, settings, namespace, store, set, assess } = session;
  const manifests = set.manifests.map((manifest) => ({
    ...manifest,
    object: withoutConversionWebhook(manifest.object),
  }));
  const ids = manifests.map(({ object }) => idOf(object));
  const names = new Set([namespace, store.address.namespace, ...ids.map((id) => id.namespace).filter(Boolean)]);
  for (const id of ids) if (isKind(id, 'Namespace')) names.delete(id.name);
  // The plan reports a name that is not valid, with its file and line.
  const create = (name: string): Promise<unknown> =>
    cluster.create(NAMESPACES, { apiVersion: 'v1', kind: 'Namespace', metadata: { name } }).catch(ignoring(409, 422));
  await Promise.all([...names].map(create));
  return { ...session, set: { ...set, manifests }, assess: withoutControllers(assess, settings.command) };
}
