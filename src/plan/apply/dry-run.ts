import { ONLY_IF_ABSENT, type Cluster, type JsonPatchOperation } from '../../cluster/api.js';
import { failsValidation, ignoring, isInvalidObject, isRejection, rejectionOf } from '../../kube/errors.js';
import { isForbidden } from '../../kube/forbidden.js';
import { scopeOf } from '../../kube/kinds.js';
import type { KubeObject } from '../../model/object.js';
import { deferred, isPlanned, type Apply, type Create, type Update } from '../change.js';
import type { PlanContext } from '../context.js';
import { correctionsFor } from './corrections.js';
import { draft, withResult } from './draft.js';
import { planInvalidUpdate } from './replace.js';

/** Thrown when a creation that was planned without a read meets an object. */
export class AlreadyExists extends Error {}

/** Sends the prediction as a patch, which gets defaults, admission and validation as the apply will. */
function dryRunPrediction(
  { declared, id, live }: Update,
  predicted: KubeObject,
  cluster: Cluster,
): Promise<KubeObject> {
  const { labels, annotations, finalizers, ownerReferences } = predicted.metadata;
  const fields = Object.keys({ ...live, ...predicted }).filter((key) => key !== 'metadata' && key !== 'status');
  const metadata = Object.entries({ labels, annotations, finalizers, ownerReferences });
  const set = (path: string, value: unknown): JsonPatchOperation => ({ op: 'add', path, value: value ?? null });
  const patch = [
    ...fields.map((key) => set(`/${key}`, predicted[key])),
    ...metadata.map(([key, value]) => set(`/metadata/${key}`, value)),
  ];
  return cluster.patch(declared.resource, id, patch, { dryRun: true });
}

async function sendDryRun(drafted: Create | Update, context: PlanContext): Promise<Apply> {
  const { cluster, redactor } = context;
  const apply: Create | Update = { ...drafted, check: 'dry-run' };
  if (apply.type === 'update' && apply.predicted)
    return withResult(apply, await dryRunPrediction(apply, apply.predicted, cluster), context);

  const { object, created } = await cluster.apply(apply.declared.resource, apply.body, { dryRun: true, force: true });
  if (apply.type === 'create' && !created) throw new AlreadyExists();
  redactor.addSecret(object);
  if (apply.type === 'create' || apply.action === 'create') return apply;
  const result = withResult(apply, object, context);
  return { ...result, needsWrite: apply.needsWrite || result.action !== 'none' };
}

/** Has the server check a drafted change. A rejection that cannot be corrected is left in `error`. */
export async function dryRun(apply: Create | Update, context: PlanContext): Promise<Apply> {
  if (!isPlanned(apply) || apply.check === 'proven') return apply;
  // Only a new webhook cast doubt on the no-op proof, so that stands when the server gives no better answer.
  const unchecked: Apply = apply.needsWrite ? apply : { ...apply, check: 'proven' };
  if (context.forbidden.has(scopeOf(apply.id))) return unchecked;
  try {
    return await sendDryRun(apply, context);
  } catch (error) {
    if (!isRejection(error)) throw error;
    const isReadOnly = context.policy.isPreview && isForbidden(error);
    if (isReadOnly) context.forbidden.add(scopeOf(apply.id));
    if (isReadOnly || !apply.needsWrite) return unchecked;

    const corrections = correctionsFor(apply, error);
    const corrected =
      corrections && (await dryRun(await draft(apply.declared, apply.live, context, corrections), context));
    if (corrected && (corrections.nulls || (!corrected.error && corrected.action === 'update')))
      return { ...corrected, changeHash: apply.changeHash };
    return apply.type === 'update' && failsValidation(error)
      ? planInvalidUpdate(apply, error, context)
      : { ...apply, error };
  }
}

/**
 * An object whose Namespace is yet to be created is tried in `default`. That shows an error in the object itself
 * before the first write. What admission says there means nothing, so the check stays deferred.
 */
export async function dryRunInDefaultNamespace(create: Create, { cluster }: PlanContext): Promise<Apply> {
  const { declared, body, id } = create;
  const metadata = { ...body.metadata, namespace: 'default', resourceVersion: ONLY_IF_ABSENT };
  const request = cluster.apply(declared.resource, { ...body, metadata }, { dryRun: true, force: true });
  const error = await rejectionOf(request.catch(ignoring(409)));
  if (error && (isInvalidObject(error) || error.code === 413) && !correctionsFor(create, error))
    return { ...create, error };
  return deferred(create, `its Namespace ${id.namespace} does not exist until this deploy creates it`);
}
