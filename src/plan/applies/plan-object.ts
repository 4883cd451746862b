import { isRejection } from '../../kube/errors.js';
import { isKind, scopeOf } from '../../kube/kinds.js';
import { nameOf } from '../../model/identity.js';
import type { KubeObject } from '../../model/object.js';
import { invalid, isPlanned, type Apply, type Declared } from '../change.js';
import type { PlanContext } from '../context.js';
import { publicDigestOf } from '../declaring/declare.js';
import { Rank, rankOf } from '../order/rank.js';
import { AlreadyThere, check, checkElsewhere, deferred } from './check.js';
import { draft, draftCreation } from './draft.js';

export const COMPLETED_AND_REMOVED = 'It completed in an earlier run and has been removed since.';

export function readLive({ id, key, servedAs }: Declared, context: PlanContext): Promise<KubeObject | undefined> {
  return servedAs ? context.live.read({ id, key, resource: servedAs }) : Promise.resolve(undefined);
}

export function hasCompleted(declared: Declared, { inventory }: PlanContext): boolean {
  return inventory.completed.has(declared.key) && inventory.completed.get(declared.key) === publicDigestOf(declared);
}

export function dormant(declared: Declared, context: PlanContext, message: string): Apply {
  const idle = { action: 'none', diff: [], check: 'proven', needsWrite: false, dormant: true } satisfies Partial<Apply>;
  return { ...draftCreation(declared, context), ...idle, message };
}

/** A dry run tells whether it would create, so a new object needs no read first. */
async function tryAsNew(declared: Declared, context: PlanContext): Promise<Apply | undefined> {
  const creation = draftCreation(declared, context);
  if (context.forbidden.has(scopeOf(declared.id))) return undefined;
  try {
    const checked = await check(creation, context);
    return checked.check === 'dry-run' ? checked : undefined;
  } catch (error) {
    if (error instanceof AlreadyThere) return undefined;
    throw error;
  }
}

function afterDeletion(declared: Declared, live: KubeObject, context: PlanContext): Apply {
  const creation = { ...draftCreation(declared, context), live };
  // All that it holds is about to vanish, however healthy it looks now.
  if (rankOf(declared.id) === Rank.foundation)
    return invalid(creation, 'It is being deleted. Deploy again when it is gone.');
  return deferred(creation, 'it is being deleted, and is created again once it is gone');
}

async function planFromLive(declared: Declared, context: PlanContext): Promise<Apply> {
  const { id, key, manifest, resource, servedAs } = declared;
  const live = await readLive(declared, context);
  if (live?.metadata.deletionTimestamp) return afterDeletion(declared, live, context);
  if (!live && isKind(id, 'Job.batch') && !declared.directives.hook && hasCompleted(declared, context)) {
    return dormant(declared, context, COMPLETED_AND_REMOVED);
  }

  const drafted = await draft(declared, live, context);
  if (!isPlanned(drafted)) return drafted;
  const { entries, history } = context.inventory;
  const wasDeployed =
    entries.has(key) && history.lastDeploy?.digest !== undefined && !context.inventory.completed.has(key);
  const apply =
    !live && wasDeployed ? { ...drafted, drifted: true, message: 'It was deleted outside kapply.' } : drafted;
  if (manifest.pending) {
    const sources = manifest.pending.sources.map(({ kind, name }) => nameOf({ kind, name }));
    return deferred(
      { ...apply, action: live ? 'update' : 'create', needsWrite: true },
      `it uses values of ${[...new Set(sources)].join(', ')}`,
    );
  }
  if (servedAs?.version !== resource.version)
    return deferred(apply, 'its CRD is not in effect until this deploy applies it');
  return check(apply, context);
}

/** Decides what to do with one declared object, as far as that does not depend on the others. */
export async function planObject(declared: Declared, context: PlanContext): Promise<Apply> {
  const { id, key, manifest, resource, servedAs } = declared;
  const canBeTried = !manifest.pending && servedAs?.version === resource.version;
  if (context.isComing(id.namespace)) {
    const creation = draftCreation(declared, context);
    return canBeTried
      ? checkElsewhere(creation, context)
      : deferred(creation, 'it needs what this deploy has yet to create');
  }
  const isListed = context.inventory.entries.has(key);
  const asNew = canBeTried && !isListed && !context.live.isKnown(key) && (await tryAsNew(declared, context));
  if (asNew) return asNew;
  try {
    return await planFromLive(declared, context);
  } catch (error) {
    if (error instanceof AlreadyThere) {
      context.live.forget(key);
      return planFromLive(declared, context);
    }
    if (!isRejection(error)) throw error;
    return { ...draftCreation(declared, context), action: isListed ? 'update' : 'create', diff: [], refusal: error };
  }
}
