import { belongsToRelease } from '../../helm/release.js';
import type { Inventory } from '../../inventory/inventory.js';
import { ignoring, isRejection } from '../../kube/errors.js';
import type { Takeover } from '../../model/manifest.js';
import { keyOf, type ObjectId } from '../../model/object.js';
import type { Identified } from '../change.js';
import type { Catalog } from '../declare/catalog.js';
import type { LiveObjects } from '../live.js';

/**
 * The inventory, with entries for the objects that the release has and the chart has dropped. So they are pruned like any
 * others, and are saved before the first write. A later run has no need of Helm's record, which may be gone by then.
 */
export async function withDroppedObjects(
  inventory: Inventory,
  { objects = [], ...helmRelease }: Takeover,
  declared: readonly Identified[],
  { catalog, live }: { catalog: Catalog; live: LiveObjects },
): Promise<Inventory> {
  const placed = (id: ObjectId): ObjectId => ({
    ...id,
    namespace: catalog.isNamespaced(id.group, id.kind) === false ? '' : id.namespace || helmRelease.namespace,
  });
  const undeclared = new Map(objects.map(placed).map((id) => [keyOf(id), id]));
  for (const { key } of declared) undeclared.delete(key);

  // One that cannot be read now is listed, for a later prune to decide.
  const mayBelong = async (id: ObjectId): Promise<boolean> => {
    const resource = catalog.discovery.find(id.group, id.kind);
    if (!resource) return !catalog.discovery.isAvailable(id.group);
    const belongs = live.read(id, resource).then((one) => one !== undefined && belongsToRelease(one, helmRelease));
    return (await belongs.catch(ignoring(isRejection))) ?? true;
  };
  const verdicts = await Promise.all([...undeclared.values()].map(mayBelong));
  const entries = new Map([...inventory.entries, ...[...undeclared].filter((_, index) => verdicts[index])]);
  return { ...inventory, entries, history: { ...inventory.history, helmRelease, takingOver: true } };
}
