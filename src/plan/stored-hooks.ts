// A hook is shown by how it differs from its last run. Its object may be gone by then, so the revision stores it.
import type { Cluster } from '../cluster/api.js';
import type { Inventory } from '../inventory/inventory.js';
import { ignoringUnreadable, readDocument } from '../inventory/revisions.js';
import { at, listAt } from '../model/json.js';
import { idOf, keyOf, type KubeObject } from '../model/object.js';
import type { Redactor } from '../model/redactor.js';
import { isPlanned, type Apply, type Declared } from './change.js';

function removesItself({ options: { hook }, object }: Declared): boolean {
  const hasTimeToLive = at(object, 'spec', 'ttlSecondsAfterFinished') !== undefined;
  return hook !== undefined && (hook.deleteOnSuccess || hook.deleteOnFailure || hasTimeToLive);
}

/** By key, the hooks that remove themselves, as they are sent. */
export function hooksToStore(applies: Apply[]): Map<string, KubeObject> {
  const hooks = applies.filter((apply) => isPlanned(apply) && removesItself(apply.declared));
  return new Map(hooks.map(({ key, wholeBody }) => [key, wholeBody]));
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
