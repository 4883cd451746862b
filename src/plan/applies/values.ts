import { UserError } from '../../model/errors.js';
import { keyOf } from '../../model/identity.js';
import type { ObjectLookup } from '../../model/manifest.js';
import type { KubeObject } from '../../model/object.js';
import { invalid, isPlanned, type Apply, type Declared } from '../change.js';
import type { PlanContext } from '../context.js';
import type { Declarations } from '../declaring/declare.js';
import { draftCreation } from './draft.js';
import { planObject } from './plan-object.js';
import { Sources } from '../declaring/sources.js';

/** An object's values are known before the deploy only if the deploy leaves it as it is, and it is ready. */
export function settledObjectOf(apply: Apply | undefined, { assess }: PlanContext): KubeObject | undefined {
  if (!apply?.live || !isPlanned(apply) || apply.action !== 'none') return undefined;
  return ['progressing', 'failed'].includes(assess(apply.live).state) ? undefined : apply.live;
}

export function lookupIn(
  sources: Sources,
  namespace: string,
  objectOf: (key: string) => KubeObject | undefined,
): ObjectLookup {
  return (selector) => objectOf(sources.find(selector, namespace).key);
}

/** The instances of a manifest with its values filled in. Throws a `UserError` when an expression fails. */
export function resolve(declared: Declared, lookup: ObjectLookup, declarations: Declarations): Declared[] {
  const instances = declarations.replace(declared, declared.manifest.pending?.resolve(lookup) ?? []);
  return instances.map((instance) => ({ ...instance, valueSources: declared.valueSources }));
}

/** Fills in the values that the cluster can supply already, and plans those objects. The rest stay unknown. */
export async function resolveKnownValues(
  pending: Declared[],
  planned: Apply[],
  declarations: Declarations,
  context: PlanContext,
): Promise<{ applies: Apply[]; unresolved: Declared[] }> {
  const applies = [...planned];
  const hooks: Declared[] = [];
  for (let progressed = pending.length > 0; progressed;) {
    const byKey = new Map(applies.map((apply) => [apply.key, apply]));
    const sources = new Sources([...applies, ...pending]);
    const lookupFor = ({ id }: Declared): ObjectLookup =>
      lookupIn(sources, id.namespace, (key) => settledObjectOf(byKey.get(key), context));
    const known = new Set(pending.filter((one) => one.valueSources.every((selector) => lookupFor(one)(selector))));
    const instances = [...known].flatMap((declared) => {
      try {
        return resolve(declared, lookupFor(declared), declarations);
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        applies.push(invalid(draftCreation(declared, context), error.message, error.source));
        return [];
      }
    });
    hooks.push(...instances.filter(({ directives }) => directives.hook));
    const ordinary = instances.filter(({ directives }) => !directives.hook);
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
