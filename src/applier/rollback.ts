import { ignoring } from '../kube/errors.js';
import { CRD, isKind } from '../kube/kinds.js';
import { Annotation, Label } from '../model/annotations.js';
import { UserError } from '../model/errors.js';
import type { Event } from '../model/events.js';
import { keyOf, nameOf } from '../model/identity.js';
import { recordAt, withValue } from '../model/json.js';
import type { Manifest } from '../model/manifest.js';
import { annotationOf, type KubeObject } from '../model/object.js';
import type { RollbackReport } from '../model/report.js';
import { ResultFold } from '../model/result.js';
import type { Settings } from '../model/settings.js';
import { isHook, type Removal } from '../plan/change.js';
import { deletionsOf } from '../plan/guards.js';
import { makePlan, type Plan } from '../plan/plan.js';
import { kept } from '../plan/removals/leftovers.js';
import { reportPlan } from '../plan/report.js';
import { project, subtract, undeclared, union } from '../ssa/field-set.js';
import { Managers } from '../ssa/managers.js';
import { carryOut } from './carry-out.js';
import { Execution, type Write } from './execution.js';

const RESTORING: Partial<Settings> = {
  validationPolicy: 'SkipInvalid',
  forceConflicts: true,
  revertEdits: false,
  hooks: false,
  prune: true,
  wait: true,
};

/** The object as it was, in the fields that kapply held then or has taken since. */
function manifestOf({ change }: Write, before: KubeObject): Manifest {
  const { ours, ofPreviousTool, all } = new Managers(before);
  const taken = 'declared' in change ? union(change.handover, subtract(all, undeclared(all, change.body))) : undefined;
  const restored = union(ours, ofPreviousTool, taken);
  const fields = withValue(project(before, restored), ['metadata', 'annotations', Annotation.digest], undefined);
  const { name, namespace } = before.metadata;
  const { labels, annotations, finalizers, ownerReferences } = recordAt(fields, 'metadata');
  const metadata = {
    name,
    namespace,
    ...(JSON.parse(JSON.stringify({ labels, annotations, finalizers, ownerReferences })) as object),
  };
  const object = { ...recordAt(fields), apiVersion: before.apiVersion, kind: before.kind, metadata };
  // The old digest vouches for the old manifest's values, and those of another manager are not among them.
  const digest = subtract(restored, ours) ? undefined : annotationOf(before, Annotation.digest);
  return { object, digest, source: change.source ?? { file: '', line: 1 } };
}

/** The way back is a plan like any other: the old objects are its manifests, and the new ones its leftovers. */
async function planWayBack(undo: Write[], failed: Execution): Promise<Plan> {
  const { ledger } = failed.around;
  const settings = { ...failed.settings, ...RESTORING };
  const request = {
    ...failed.plan.context,
    settings,
    partial: true,
    comingNamespaces: new Set<string>(),
    freshNamespaces: new Set<string>(),
  };
  const manifests = undo.flatMap((write) => (write.before ? manifestOf(write, write.before) : []));
  const entries = new Map(undo.map(({ change }) => [change.key, change.id]));
  // Otherwise the objects of a kind that this run has added would pass for gone.
  if (undo.some(({ change }) => isKind(change.id, CRD))) await failed.cluster.discover({ refresh: true });
  const plan = await makePlan(request, { manifests, errors: [] }, ledger.address, () =>
    Promise.resolve({ ...ledger, entries }),
  );
  const areTooMany = deletionsOf(plan).length > (settings.maxDeletes ?? Infinity);
  const guard = (removal: Removal): Removal => {
    // The manifests still declare it. If it were let go, their next deploy would be refused as a takeover.
    if (removal.release === 'unmark') return kept(removal, 'stay', 'It is kept, as it is not to be pruned.');
    if (removal.action !== 'delete' || !areTooMany) return removal;
    return kept(removal, 'stay', `It is kept, as max-deletes is ${settings.maxDeletes}.`);
  };
  return { ...plan, removals: plan.removals.map(guard) };
}

/** Returns an adopted object to its earlier owner, or to nobody. The next deploy of the old commit would prune it. */
async function handBack({ change, before }: Write, { cluster, plan, around }: Execution): Promise<void> {
  if (!before || !change.adopted || !('declared' in change)) return;
  const earlier = (name: string): [string, string | null] => [name, annotationOf(before, name) ?? null];
  const metadata = {
    annotations: Object.fromEntries([Annotation.owner, Annotation.digest].map(earlier)),
    labels: { [Label.inventory]: before.metadata.labels?.[Label.inventory] ?? null },
  };
  await cluster.patch(change.declared.resource, change.id, { metadata }).catch(ignoring(404));
  if (!plan.context.inventory.entries.has(change.key)) around.ledger.entries.delete(change.key);
}

/** Restores what the run changed, removes what it created, and waits for health. Undefined when it changed nothing. */
export async function rollBack(failed: Execution): Promise<RollbackReport | undefined> {
  const { around, plan } = failed;
  const evicted = new Set(plan.applies.flatMap(({ evictions = [] }) => evictions.map(({ key }) => key)));
  const writes = [...failed.writes.values()].filter(({ change }) => !evicted.has(change.key));
  const undo = writes.filter(({ change }) => !isHook(change));
  const hooksNotUndone = writes.flatMap(({ change }) => (isHook(change) ? [change.id] : []));
  if (writes.length === 0) return undefined;

  around.emit({ type: 'phase', phase: 'rollback' });
  // The run's own report keeps the cause of the failure, so these events go into a report of their own.
  const fold = new ResultFold('apply');
  const emit = (event: Event): void => {
    fold.add(event);
    if (event.type === 'warning' || event.type === 'note') around.emit(event);
    const object = event.type === 'waiting' ? fold.find(keyOf(event.id)) : undefined;
    if (object) around.emit({ type: 'note', message: `${nameOf(object)}: ${object.message}` });
  };
  let execution: Execution | undefined;
  let error: string | undefined;
  try {
    const wayBack = await planWayBack(undo, failed);
    emit({ type: 'planned', plan: reportPlan(wayBack) });
    execution = new Execution(wayBack, { ...around, emit, approved: false });
    await carryOut(execution);
    await Promise.all(undo.map((write) => handBack(write, failed)));
  } catch (thrown) {
    if (around.signal.aborted || !(thrown instanceof UserError)) throw thrown;
    error = thrown.message;
  } finally {
    execution?.waiter.close();
  }
  fold.add({ type: 'finished', outcome: 'failed' });
  const objects = fold.result.objects.map(({ source, ...object }) => ({
    ...object,
    // What was pruned has no manifest to point to.
    ...(source?.file && { source }),
    diff: [],
  }));
  const succeeded = !error && objects.every(({ status }) => status === 'ready' || status === 'done');
  return { succeeded, objects, hooksNotUndone, error };
}
