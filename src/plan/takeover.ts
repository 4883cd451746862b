// Taking a release over from Helm. Whether a deploy does is decided before its chart is rendered: session/release-state.ts.
import { belongsToRelease, describeRelease, releaseOf } from '../helm/release.js';
import type { Inventory } from '../inventory/inventory.js';
import { ignoring, isRejection } from '../kube/errors.js';
import { groupBy } from '../model/collections.js';
import { UserError } from '../model/errors.js';
import type { Notice } from '../model/events.js';
import type { Release, Takeover } from '../model/manifest.js';
import { keyOf, nameOf, type ObjectId } from '../model/object.js';
import { listed } from '../model/text.js';
import type { Apply } from './change.js';
import type { PlanContext } from './context.js';
import { adviceToTakeOver, ownershipOf } from './ownership.js';

/**
 * The inventory, with entries for the objects that the release has and the chart has dropped. So they are pruned like any
 * others, and are saved before the first write. A later run has no need of Helm's record, which may be gone by then.
 */
export async function withDroppedObjects(
  inventory: Inventory,
  { objects = [], ...helmRelease }: Takeover,
  { catalog, live, declared, declarations }: Pick<PlanContext, 'catalog' | 'live' | 'declared' | 'declarations'>,
): Promise<Inventory> {
  const declaredKeys = new Set([...declared, ...declarations.rejected].map(({ key }) => key));
  const placed = (id: ObjectId): ObjectId => ({
    ...id,
    namespace: catalog.isNamespaced(id.group, id.kind) === false ? '' : id.namespace || helmRelease.namespace,
  });
  const undeclared = new Map(objects.map(placed).map((id) => [keyOf(id), id]));
  for (const key of declaredKeys) undeclared.delete(key);

  // One that cannot be read now is listed, for a later prune to decide.
  const mayBelong = async (id: ObjectId): Promise<boolean> => {
    const resource = catalog.discovery.find(id.group, id.kind);
    if (!resource) return !catalog.discovery.isAvailable(id.group);
    const belongs = live
      .read(id, resource)
      .then((one) => !!one && belongsToRelease(one, helmRelease) && ownershipOf(one, inventory).owner !== 'another');
    return (await belongs.catch(ignoring(isRejection))) ?? true;
  };
  const verdicts = await Promise.all([...undeclared.values()].map(mayBelong));
  const entries = new Map([...inventory.entries, ...[...undeclared].filter((_, index) => verdicts[index])]);
  return { ...inventory, entries, history: { ...inventory.history, helmRelease } };
}

/** Refuses a Helm release that `inventory-policy` protects, in one message and not in one for each object. */
export function checkNoHelmRelease(applies: readonly Apply[], context: PlanContext): void {
  const { policy, inventory, release, namespace } = context;
  if (policy.inventoryPolicy !== 'MustMatch' || policy.mode !== 'apply') return;
  // Objects that went back to Helm keep kapply's annotations, and only the inventory's list tells.
  const ofHelm = applies.flatMap(({ id, key, source, live, adopted }) => {
    const owner = live && ownershipOf(live, inventory).owner !== 'another' && releaseOf(live);
    return owner && (adopted || !inventory.entries.has(key)) ? { id, source, owner } : [];
  });
  for (const [name, objects] of groupBy(ofHelm, ({ owner }) => describeRelease(owner))) {
    const [{ owner, source }] = objects;
    const isThisRelease = owner.name === release?.name && owner.namespace === namespace;
    // A clash with someone else's release is an invalid object like any other.
    if (!isThisRelease && (objects.length === 1 || policy.validationPolicy === 'SkipInvalid')) continue;
    const names = listed(objects.map(({ id }) => nameOf(id)));
    throw new UserError(`This is the ${name}, with ${names}. ${adviceToTakeOver(owner, context)}`, source);
  }
}

export function notesOnTakeover({ release }: { release: Release | undefined }): string[] {
  if (!release?.takeover?.recordUid) return [];
  const { name, namespace } = release.takeover;
  return [
    `This takes over the ${describeRelease(release.takeover)}. Once it has succeeded, delete Helm's records, so that ` +
      `\`helm uninstall\` cannot delete the application: kubectl delete secret,configmap --namespace ${namespace} --selector owner=helm,name=${name}`,
  ];
}

export function warningsOnTakeover({ release }: PlanContext): Notice[] {
  if (!release?.takeover || release.takeover.objects) return [];
  const message =
    `The ${describeRelease(release.takeover)} has no record that this user can list and read, so what the chart has ` +
    'dropped since is not pruned. Helm keeps its records in Secrets of that namespace.';
  return [{ message }];
}
