import type { Assess } from '../../health/health.js';
import { groupBy } from '../../model/collections.js';
import { UserError } from '../../model/errors.js';
import type { ObjectLookup } from '../../model/manifest.js';
import { keyOf, matches, nameOf, type KubeObject, type Selector } from '../../model/object.js';
import { invalid, isPlanned, type Apply, type Declared, type Identified } from '../change.js';
import type { PlanContext } from '../context.js';
import { draftCreation } from './draft.js';
import { planObject } from './plan-object.js';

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

/** An object's values are known before the deploy only if the deploy leaves it as it is, and it is ready. */
export function unchangedObjectOf(apply: Apply | undefined, assess: Assess): KubeObject | undefined {
  if (!apply?.live || !isPlanned(apply) || apply.action !== 'none') return undefined;
  return ['progressing', 'failed'].includes(assess(apply.live).state) ? undefined : apply.live;
}

/** Fills in the values that the cluster can supply already, and plans those objects. The rest stay unknown. */
export async function resolveKnownValues(
  planned: Apply[],
  context: PlanContext,
): Promise<{ applies: Apply[]; unresolved: Declared[] }> {
  let pending = context.declared.filter(({ manifest }) => manifest.pending);
  const applies = [...planned];
  const hooks: Declared[] = [];
  for (let progressed = pending.length > 0; progressed;) {
    const byKey = new Map(applies.map((apply) => [apply.key, apply]));
    const sources = new ValueSources([...applies, ...pending]);
    const lookupFor = ({ id }: Declared): ObjectLookup =>
      sources.lookup(id.namespace, (key) => unchangedObjectOf(byKey.get(key), context.assess));
    const known = new Set(pending.filter((one) => one.valueSources.every((selector) => lookupFor(one)(selector))));
    const instances = [...known].flatMap((declared) => {
      try {
        return context.declarations.resolve(declared, lookupFor(declared));
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        applies.push(invalid(draftCreation(declared, context), error.message, error.source));
        return [];
      }
    });
    hooks.push(...instances.filter(({ options }) => options.hook));
    const ordinary = instances.filter(({ options }) => !options.hook);
    applies.push(...(await Promise.all(ordinary.map((instance) => planObject(instance, context)))));
    pending = pending.filter((one) => !known.has(one));
    progressed = known.size > 0;
  }
  return { applies, unresolved: [...pending, ...hooks] };
}

/** Whether an entry of the inventory may be an instance of a manifest whose count is unknown. */
export function mayBeInstanceOf({ id, manifest }: Declared, key: string): boolean {
  if (!manifest.pending?.countUnknown) return false;
  const pattern = keyOf(id)
    .replace(/[^\w*]/g, '\\$&')
    .replaceAll('*', '\\d+');
  return new RegExp(`^${pattern}$`).test(key);
}
