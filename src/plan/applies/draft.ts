import { labelOf, type Inventory } from '../../inventory/inventory.js';
import { isCustom, isKind } from '../../kube/kinds.js';
import { Annotation, Label } from '../../model/annotations.js';
import { digestOf, withValue } from '../../model/json.js';
import { KNOWN_AFTER_APPLY } from '../../model/manifest.js';
import { annotationOf, type KubeObject } from '../../model/object.js';
import type { FieldChange } from '../../model/report.js';
import { storedSecretFields } from '../../model/secret-fields.js';
import { listed } from '../../model/words.js';
import { dropsUsualDefault, removedServiceAccountFields } from '../../ssa/defaults.js';
import { creationDiff, differences, type Difference } from '../../ssa/diff.js';
import { undeclared, union, type Fields } from '../../ssa/field-set.js';
import { isDeployTool, isKubectl, Managers } from '../../ssa/managers.js';
import { provesNoOp } from '../../ssa/no-op-proof.js';
import { predictApply } from '../../ssa/predict.js';
import { invalid, type Amendments, type Apply, type Declared } from '../change.js';
import type { PlanContext } from '../context.js';
import { maskOf, publicDigestOf } from '../declaring/declare.js';
import { barredBy, ownershipOf } from '../ownership.js';
import { leaveToOthers } from './left-to-others.js';
import { isUnclaimed } from './unclaimed.js';

function finished(object: KubeObject, declared: Declared, amendments: Amendments, inventory: Inventory): KubeObject {
  const { digest, secretFields, manifest } = declared;
  for (const path of amendments.nulls ?? []) object = withValue(object, path, undefined);
  for (const path of manifest.pending?.paths ?? []) object = withValue(object, path, KNOWN_AFTER_APPLY);
  const labels = { ...object.metadata.labels, [Label.inventory]: labelOf(inventory.address) };
  const annotations = {
    ...object.metadata.annotations,
    [Annotation.owner]: inventory.id,
    [Annotation.digest]: digest,
    ...(secretFields.length > 0 && { [Annotation.secretFields]: JSON.stringify(secretFields) }),
  };
  return { ...object, metadata: { ...object.metadata, labels, annotations } };
}

export function draftCreation(declared: Declared, context: PlanContext, amendments: Amendments = {}): Apply {
  const { id, key, manifest, object } = declared;
  const body = finished(object, declared, amendments, context.inventory);
  return {
    id,
    key,
    declared,
    source: manifest.source,
    action: 'create',
    status: 'planned',
    message: '',
    diff: creationDiff(body, maskOf(declared)),
    check: 'estimated',
    substance: publicDigestOf(declared),
    body,
    wholeBody: body,
    amendments,
    needsWrite: true,
  };
}

function wasLastApplied({ digest, renewed }: Declared, live: KubeObject): boolean {
  return !renewed && annotationOf(live, Annotation.digest) === digest;
}

function toFieldChange(
  { otherManagers, wasOurs, isDefault, ...change }: Difference,
  apply: Apply,
  live: KubeObject,
): FieldChange {
  const manager = otherManagers[0]?.manager;
  const drift =
    !apply.adopted && !isDefault && (wasLastApplied(apply.declared, live) || (otherManagers.length > 0 && !wasOurs));
  return { ...change, ...(manager && { manager }), ...(drift && { drift }) };
}

/** The change, given what the live object will turn into: by an estimate at first, then by the server's dry run. */
export function withOutcome(apply: Apply, live: KubeObject, after: KubeObject, context: PlanContext): Apply {
  const found = differences(live, after, apply.body, maskOf(apply.declared, storedSecretFields(live)));
  const diff = [
    ...found.map((one) => toFieldChange(one, apply, live)),
    ...apply.diff.filter(({ op }) => op === 'extra'),
  ];
  const action = found.length > 0 || apply.adopted ? 'update' : 'none';
  const updated: Apply = { ...apply, action, diff, drifted: diff.some(({ drift }) => drift) };
  if (context.settings.forceConflicts) return updated;

  const conflicts = found.flatMap(({ op, path, otherManagers, wasOurs }) => {
    const rival = otherManagers.find((entry) => !isDeployTool(entry) || !(apply.adopted || wasOurs));
    return rival && op !== 'remove' ? [`${path} (${rival.manager})`] : [];
  });
  if (conflicts.length === 0) return updated;
  return invalid(
    updated,
    `Other field managers hold ${listed(conflicts)}. To take the fields over, set force-conflicts: true.`,
  );
}

/** The substance comes from the estimate alone, so that a plan has one ID with or without the right to dry runs. */
function withEstimate(apply: Apply, live: KubeObject, outcome: KubeObject, context: PlanContext): Apply {
  const estimated = withOutcome(apply, live, outcome, context);
  const touched = estimated.diff
    .filter(({ op }) => op !== 'extra')
    .map(({ path, op, before, after }) => [path, op, before, after]);
  const telling = isCustom(apply.id) ? estimated.diff : estimated.diff.filter((one) => !dropsUsualDefault(one));
  return {
    ...estimated,
    diff: telling.length > 0 || apply.adopted ? telling : estimated.diff,
    check: 'estimated',
    outcome: undeclared(apply.handover, apply.body) && outcome,
    substance: digestOf([publicDigestOf(apply.declared), apply.adopted, touched]),
  };
}

/** What was added by hand: the difference between the outcome and what it would be with `revert-edits`. */
function editsThatStay(
  { declared, body }: Apply,
  live: KubeObject,
  outcome: KubeObject,
  reverted: KubeObject,
): FieldChange[] {
  const staying = withValue(outcome, ['metadata', 'managedFields'], live.metadata.managedFields);
  return differences(staying, reverted, body, maskOf(declared, storedSecretFields(live)))
    .filter(({ op, wasOurs }) => op !== 'add' && !wasOurs)
    .map(({ path, before, hidden, otherManagers }) => ({
      path,
      op: 'extra',
      before,
      hidden,
      drift: true,
      manager: otherManagers[0]?.manager,
    }));
}

async function draftUpdate(
  declared: Declared,
  live: KubeObject,
  context: PlanContext,
  amendments: Amendments,
): Promise<Apply> {
  const { id, key, manifest, resource } = declared;
  const { settings, inventory } = context;
  const ownership = ownershipOf(live, inventory);
  const managers = new Managers(live);
  const bodies = await leaveToOthers(declared, live, managers, context);
  const body = finished(bodies.sent, declared, amendments, inventory);
  const wholeBody = finished(bodies.whole, declared, amendments, inventory);
  const edits = managers.otherEntries.some(isKubectl) ? managers.edits(wholeBody) : undefined;
  const hasPods = ['apps', 'batch'].includes(id.group);
  const handover = union(
    managers.ofPreviousTool,
    managers.sharedRemovedFields(wholeBody),
    hasPods && !wasLastApplied(declared, live) ? removedServiceAccountFields(managers.ours, wholeBody) : undefined,
    settings.revertEdits ? edits : undefined,
    amendments.blockers,
  );
  const apply: Apply = {
    ...{ id, key, declared, live, body, wholeBody, handover, amendments, source: manifest.source },
    action: 'none',
    status: 'planned',
    message: '',
    diff: [],
    adopted: ownership.owner !== 'us',
    needsWrite: Boolean(handover) || !provesNoOp(body, live, managers.ours),
  };
  const barred = barredBy(settings.inventoryPolicy, ownership);
  if (barred && !(ownership.owner === 'nobody' && (await isUnclaimed(declared.id, live, context))))
    return invalid(apply, barred);

  const outcomeOf = (taken: Fields): KubeObject =>
    predictApply(body, live, {
      ours: union(managers.ours, taken),
      others: managers.othersAfter(taken),
      sameManifest: !taken && wasLastApplied(declared, live),
      keepsEmptyValues: isCustom(id),
    });
  if (edits && !settings.revertEdits) {
    apply.diff = editsThatStay(apply, live, outcomeOf(handover), outcomeOf(union(handover, edits)));
    apply.drifted = apply.diff.length > 0;
  }
  if (apply.needsWrite) return withEstimate(apply, live, outcomeOf(handover), context);
  const isInDoubt = context.webhooks.changedSince(managers.ourEntry?.time, resource);
  return { ...apply, check: isInDoubt ? 'estimated' : 'proven' };
}

/** The change as far as it can be told without a dry run. */
export async function draft(
  declared: Declared,
  live: KubeObject | undefined,
  context: PlanContext,
  amendments: Amendments = {},
): Promise<Apply> {
  if (!live) return draftCreation(declared, context, amendments);
  const update = await draftUpdate(declared, live, context, amendments);
  const { id } = declared;
  const isNew = context.freshNamespaces.has(isKind(id, 'Namespace') ? id.name : id.namespace);
  if (!isNew || update.status !== 'planned') return update;
  // It was absent when this run first looked, so it is still that plan's creation.
  const { diff, substance } = draftCreation(declared, context);
  return { ...update, action: 'create', adopted: false, drifted: false, diff, substance };
}
