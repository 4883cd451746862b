import type { Assess } from '../../health/health.js';
import { UserError } from '../../model/errors.js';
import type { ObjectLookup } from '../../model/manifest.js';
import { keyOf, type KubeObject } from '../../model/object.js';
import { invalid, isPlanned, type Apply, type Declared } from '../change.js';
import type { PlanContext } from '../context.js';
import { ValueSources } from '../declare/value-sources.js';
import { draftCreation } from './draft.js';
import { planObject } from './plan-object.js';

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
