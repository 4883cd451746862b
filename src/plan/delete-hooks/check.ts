// What a deploy can tell of its delete hooks. It does not run them, so nothing here stops it.
import { HelmAnnotation, neverAppliedEventsOf } from '../../helm/hooks.js';
import { isStored, type Document } from '../../inventory/revisions.js';
import { isInvalidObject } from '../../kube/errors.js';
import { podDependenciesOf } from '../../kube/references.js';
import type { Notice } from '../../model/events.js';
import type { ValidationError } from '../../model/manifest.js';
import { annotationOf, nameOf } from '../../model/object.js';
import { listed } from '../../model/text.js';
import { rejectedByServer } from '../apply/dry-run-errors.js';
import { isInvalid, type Change, type Declared } from '../change.js';
import type { PlanContext } from '../context.js';
import type { DeleteHooksDocument } from './document.js';
import { declareDeleteHooks, describeInvalidHook, planDeleteHook } from './plan.js';

/** Permissions, quotas and policies may be others by the time of the destroy, so only an error in the object counts. */
async function askServer(hook: Declared, context: PlanContext): Promise<Change[]> {
  // A forbidden dry run of it must not make the deploy's own plan an estimate.
  const apply = await planDeleteHook(hook, { ...context, forbidden: new Set() });
  if (apply.error && isInvalidObject(apply.error)) return [rejectedByServer(apply, apply.error, context.redactor)];
  return isInvalid(apply) ? [apply] : [];
}

function warnOfDeletedDependencies(hooks: Declared[], { declared }: PlanContext): Notice[] {
  return hooks.flatMap(({ id, object, manifest: { source } }) => {
    const used = new Set(podDependenciesOf(object).flatMap(({ key, optional }) => (optional ? [] : key)));
    for (const { key } of hooks) used.delete(key);
    const names = declared.filter(({ key, options }) => used.has(key) && !options.hook).map((one) => nameOf(one.id));
    const message =
      `The post-delete hook ${nameOf(id)} uses ${listed(names)}, which destroy deletes before the hook runs. ` +
      'Make what it uses a post-delete hook too.';
    return names.length > 0 ? { message, source } : [];
  });
}

/** The server is asked only about hooks that are not stored yet, and that the deploy does not check as its own. */
async function warningsOnDeleteHooks(
  document: DeleteHooksDocument,
  areStored: boolean,
  context: PlanContext,
): Promise<Notice[]> {
  const pre = declareDeleteHooks(document, 'pre', context.catalog, context);
  const post = declareDeleteHooks(document, 'post', context.catalog, context);
  const unchecked = [...pre.declared, ...post.declared].filter(
    ({ object }) => !areStored && neverAppliedEventsOf(annotationOf(object, HelmAnnotation.hook)),
  );
  const refused = await Promise.all(unchecked.map((hook) => askServer(hook, context)));
  const warning = (error: Change | ValidationError): Notice => ({
    message: `The ${describeInvalidHook(error)} Until it is corrected, destroy needs hooks: false.`,
    source: error.source,
  });
  return [
    ...[...document.errors, ...pre.errors, ...post.errors, ...refused.flat()].map(warning),
    ...warnOfDeletedDependencies(post.declared, context),
  ];
}

/** The document of the delete hooks, if it differs from the stored one, and what is wrong with them. */
export async function checkDeleteHooks(context: PlanContext): Promise<{ changed?: Document; warnings: Notice[] }> {
  const { policy, deleteHooks, inventory, cluster } = context;
  if (!policy.makesRevision) return { warnings: [] };
  const document: Document = { name: 'deleteHooks', content: deleteHooks };
  const areStored = await isStored(document, inventory, cluster);
  const warnings = deleteHooks ? await warningsOnDeleteHooks(deleteHooks, areStored, context) : [];
  return { changed: areStored ? undefined : document, warnings };
}
