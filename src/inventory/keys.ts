import { UserError } from '../model/errors.js';
import type { ObjectId } from '../model/identity.js';

const RBAC = 'rbac.authorization.k8s.io';
const CONFIG_MAP_KEY = /^[-.\w]{1,253}$/;

/** The key that cli-utils gives an object, or undefined when no key would read back as the same object. */
export function inventoryKeyOf({ group, kind, namespace, name }: ObjectId): string | undefined {
  const key = `${namespace}_${group === RBAC ? name.replaceAll(':', '__') : name}_${group}_${kind}`;
  return !name.includes('_') && CONFIG_MAP_KEY.test(key) ? key : undefined;
}

export function parseInventoryKey(key: string): ObjectId {
  const [, namespace = '', written, group = '', kind] = /^([^_]*)_(.+)_([^_]*)_([^_]+)$/.exec(key) ?? [];
  if (!written || !kind) throw new UserError(`the key "${key}" has too few fields`);
  const name = written.replaceAll('__', ':');
  if (name.includes('_')) throw new UserError(`the key "${key}" has too many fields`);
  return { group, kind, namespace, name };
}
