import { groupBy } from '../../model/collections.js';
import type { ObjectLookup } from '../../model/manifest.js';
import { matches, nameOf, type KubeObject, type Selector } from '../../model/object.js';
import type { Identified } from '../change.js';

/** Finds the declared object that an expression names. */
export class ValueSources {
  private readonly byName: Map<string, Identified[]>;

  constructor(objects: readonly Identified[]) {
    this.byName = groupBy(objects, ({ id }) => id.name);
  }

  add(object: Identified): void {
    this.byName.set(object.id.name, [...(this.byName.get(object.id.name) ?? []), object]);
  }

  /** Without a namespace, the one in `namespace` wins. The key is empty unless exactly one object is meant. */
  find(selector: Selector, namespace: string): { key: string; name: string } {
    const found = this.byName.get(selector.name ?? '')?.filter(({ id }) => matches(selector, id)) ?? [];
    const near = found.filter(({ id }) => id.namespace === namespace);
    const [one, ...others] = near.length > 0 ? near : found;
    const name = nameOf(selector);
    return { key: one && others.length === 0 ? one.key : '', name: others.length > 0 ? `a single ${name}` : name };
  }

  lookup(namespace: string, objectOf: (key: string) => KubeObject | undefined): ObjectLookup {
    return (selector) => objectOf(this.find(selector, namespace).key);
  }
}
