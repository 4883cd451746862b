// A hook is shown by how it differs from its last run. Its object may be gone by then, so the revision stores it.
import type { Cluster } from '../cluster/api.js';
import type { Inventory } from '../inventory/inventory.js';
import { ignoringUnreadable, readDocument } from '../inventory/revisions.js';
import { at, listAt } from '../model/json.js';
import { idOf, keyOf, type KubeObject } from '../model/object.js';
import type { Redactor } from '../model/redactor.js';
import { isPlanned, type Apply } from './change.js';

/** The hooks that remove themselves, as the revision is to store them. Undefined when there are none. */
export function hooksToStore(applies: Iterable<Apply>): KubeObject[] | undefined {
  const removesItself = ({ declared: { options, object } }: Apply): boolean =>
    options.hook !== undefined &&
    (options.hook.deleteOnSuccess || at(object, 'spec', 'ttlSecondsAfterFinished') !== undefined);
  const hooks = [...applies].filter((apply) => isPlanned(apply) && removesItself(apply));
  return hooks.length > 0 ? hooks.map(({ wholeBody }) => wholeBody) : undefined;
}

/** By key. Empty when they cannot be read. */
export async function readStoredHooks(
  inventory: Inventory,
  cluster: Cluster,
  redactor: Redactor,
): Promise<Map<string, KubeObject>> {
  const hooks = listAt(await readDocument(inventory, 'hooks', cluster).catch(ignoringUnreadable)) as KubeObject[];
  for (const hook of hooks) redactor.addSecret(hook);
  return new Map(hooks.map((hook) => [keyOf(idOf(hook)), hook]));
}
