import { isRejection, naming } from '../../kube/errors.js';
import { isKind } from '../../kube/kinds.js';
import { withoutShrinking } from '../../kube/volumes.js';
import { digestOf } from '../../model/json.js';
import { nameOf, type KubeObject } from '../../model/object.js';
import { readAsRestored } from '../backups.js';
import { deferred, invalid, isPlanned, type Apply, type Declared, type NotDue } from '../change.js';
import type { PlanContext } from '../context.js';
import { publicDigestOf } from '../declare/declarations.js';
import { Rank, rankOf } from '../order/rank.js';
import { checkChange } from './check.js';
import { draft, draftCreation } from './draft.js';
import { AlreadyExists, dryRun, dryRunInDefaultNamespace } from './dry-run.js';
import { withMutationsOfReplacement } from './mutations.js';

export const COMPLETED_AND_REMOVED = 'It completed in an earlier run and has been removed since.';

export function readLive({ id, servedAs }: Declared, context: PlanContext): Promise<KubeObject | undefined> {
  return readAsRestored(id, servedAs, context);
}

export function hasCompleted(declared: Declared, { inventory }: PlanContext): boolean {
  return inventory.completed.has(declared.key) && inventory.completed.get(declared.key) === publicDigestOf(declared);
}

export function notDue(declared: Declared, context: PlanContext, message = ''): NotDue {
  const creation = draftCreation(declared, context);
  return { ...creation, type: 'not-due', action: 'none', diff: [], check: 'proven', needsWrite: false, message };
}

/** A dry run tells whether it would create, so a new object needs no read first. */
async function planWithoutRead(declared: Declared, context: PlanContext): Promise<Apply | undefined> {
  try {
    const apply = await dryRun(draftCreation(declared, context), context);
    return apply.check === 'dry-run' ? apply : undefined;
  } catch (error) {
    if (error instanceof AlreadyExists) return undefined;
    throw error;
  }
}

function planAfterDeletion(declared: Declared, terminating: KubeObject, context: PlanContext): Apply {
  const create = { ...draftCreation(declared, context), terminating };
  // All that a Namespace or a CRD holds is about to vanish, however healthy it looks now.
  if (rankOf(declared.id) === Rank.definitions)
    return invalid(create, 'It is being deleted. Deploy again when it is gone.');
  return deferred(create, 'it is being deleted, and is created again once it is gone');
}

/** A volume cannot shrink, so a rollback leaves it as large as it has become. */
function withLiveSizes(declared: Declared, live: KubeObject | undefined): Declared {
  const object = live ? withoutShrinking(declared.object, live) : declared.object;
  return object === declared.object ? declared : { ...declared, object, digest: digestOf(object) };
}

async function planFromLive(declared: Declared, context: PlanContext): Promise<Apply> {
  const { id, key, manifest, resource, servedAs, options } = declared;
  const { entries, history, completed } = context.inventory;
  const live = await readLive(declared, context);
  if (live?.metadata.deletionTimestamp) return planAfterDeletion(declared, live, context);
  if (!live && isKind(id, 'Job.batch') && !options.hook && hasCompleted(declared, context))
    return notDue(declared, context, COMPLETED_AND_REMOVED);

  const drafted = await draft(
    context.policy.mode === 'rollback' ? withLiveSizes(declared, live) : declared,
    live,
    context,
  );
  if (!isPlanned(drafted)) return drafted;
  const wasDeleted = !live && entries.has(key) && history.lastDeploy?.digest !== undefined && !completed.has(key);
  const apply = wasDeleted ? { ...drafted, drifted: true, message: 'It was deleted outside kapply.' } : drafted;
  if (manifest.pending) {
    const sources = new Set(manifest.pending.sources.map(({ kind, name }) => nameOf({ kind, name })));
    return deferred({ ...apply, action: apply.type, needsWrite: true }, `it uses values of ${[...sources].join(', ')}`);
  }
  if (servedAs?.version !== resource.version)
    return deferred(apply, 'its CRD is not in effect until this deploy applies it');
  return checkChange(apply, context);
}

async function planReadingIfNeeded(declared: Declared, context: PlanContext): Promise<Apply> {
  const { id, key, manifest, resource, servedAs } = declared;
  const canDryRun = !manifest.pending && servedAs?.version === resource.version;
  if (context.missingNamespaces.has(id.namespace)) {
    const create = draftCreation(declared, context);
    return canDryRun
      ? dryRunInDefaultNamespace(create, context)
      : deferred(create, 'it needs what this deploy has yet to create');
  }
  const isListed = context.inventory.entries.has(key);
  const asNew = canDryRun && !isListed && !context.live.isKnown(key) && (await planWithoutRead(declared, context));
  if (asNew) return asNew;
  try {
    return await planFromLive(declared, context);
  } catch (error) {
    if (error instanceof AlreadyExists) {
      context.live.forget(key);
      return planFromLive(declared, context);
    }
    if (!isRejection(error)) throw error;
    return { ...draftCreation(declared, context), action: isListed ? 'update' : 'create', diff: [], error };
  }
}

/** Decides what to do with one declared object, as far as that does not depend on the others. */
export async function planObject(declared: Declared, context: PlanContext): Promise<Apply> {
  try {
    return await withMutationsOfReplacement(await planReadingIfNeeded(declared, context), context);
  } catch (error) {
    throw naming(declared.id, error);
  }
}
