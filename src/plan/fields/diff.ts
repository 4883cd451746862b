import { at, formatStep, isList, isRecord, toJson, type JsonRecord } from '../../model/json.js';
import { KNOWN_AFTER_APPLY } from '../../model/manifest.js';
import { Annotation, Label } from '../../model/marks.js';
import { isOurEntry, type KubeObject, type ManagedFieldsEntry } from '../../model/object.js';
import type { FieldChange } from '../../model/report.js';
import { isEmpty } from './equivalence.js';
import { childrenOf, finderOf, isGranular, listKeysOf, project, unite, type Fields } from './field-set.js';
import { holdsRecords, labelOfItem, pairByKeys, pairByPosition, pairingKeys } from './pairing.js';
import type { Veil } from './veil.js';

const BOOKKEEPING = new Set<string>([
  Label.inventory,
  Annotation.owner,
  Annotation.digest,
  Annotation.secretFields,
  Annotation.lastApplied,
  'deprecated.daemonset.template.generation',
]);

/** Maps whose keys are the user's own: each key is a change of its own, and none is ever a default. */
const FREE_MAPS = /(^|\.)(labels|annotations)$|^(data|binaryData)$/;

export interface Difference extends FieldChange {
  /** Who held the field before, kapply apart. */
  rivals: ManagedFieldsEntry[];
  wasOurs: boolean;
  /** Nobody asked for it: the server adds, changes or drops a default. */
  incidental: boolean;
}

interface Holder {
  entry: ManagedFieldsEntry;
  fields: Fields;
}

interface Spot {
  path: string;
  before: unknown;
  after: unknown;
  declared: unknown;
  holders: Holder[];
  veil: Veil;
  /** Whether a default could be here. */
  defaultable: boolean;
}

/** The part of an object that people review: no identity, no status and none of the server's or kapply's notes. */
function reviewable(object: KubeObject | undefined, withStatus: boolean): JsonRecord {
  if (!object) return {};
  const { labels, annotations, finalizers, ownerReferences } = object.metadata;
  const shown = (map: JsonRecord = {}): JsonRecord =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !BOOKKEEPING.has(key)));
  const metadata = { labels: shown(labels), annotations: shown(annotations), finalizers, ownerReferences };
  return {
    ...object,
    apiVersion: undefined,
    kind: undefined,
    metadata: Object.fromEntries(Object.entries(metadata).filter(([, value]) => !isEmpty(value))),
    status: withStatus ? object.status : undefined,
  };
}

/** A new value without the defaults that the server put into it. */
function asDeclared(after: unknown, declared: unknown): unknown {
  if (isList(after) && isList(declared) && after.length === declared.length) {
    return after.map((item, index) => asDeclared(item, declared[index]));
  }
  if (!isRecord(after) || !isRecord(declared)) return after;
  const keys = Object.keys(declared).filter((key) => Object.hasOwn(after, key));
  return Object.fromEntries(keys.map((key) => [key, asDeclared(after[key], declared[key])]));
}

function differenceAt({ path, before, after, declared, holders, veil, defaultable }: Spot): Difference {
  const op = before === undefined ? 'add' : after === undefined ? 'remove' : 'change';
  const held = op === 'remove' ? unite(...holders.map(({ fields }) => fields)) : undefined;
  const values = {
    ...(op !== 'add' && { before: veil.cover(project(before, held)) }),
    ...(op !== 'remove' && { after: veil.cover(op === 'add' ? asDeclared(after, declared) : after) }),
  };
  const entries = holders.map(({ entry }) => entry);
  return {
    path,
    op,
    ...(veil.opaque ? { hidden: true } : values),
    ...(after === KNOWN_AFTER_APPLY && { unknown: true }),
    rivals: entries.filter((entry) => !isOurEntry(entry)),
    wasOurs: entries.some(isOurEntry),
    incidental: defaultable && declared === undefined && holders.length === 0,
  };
}

/** Who holds a child. Those who hold a value that is replaced whole hold all that is in it. */
function holdersBelow({ holders, before }: Spot, step: string): Holder[] {
  if (!isEmpty(before) && !holders.some(({ fields }) => isGranular(fields))) return holders;
  return holders.flatMap(({ entry, fields }) => (fields?.[step] ? [{ entry, fields: fields[step] }] : []));
}

function* compareRecords(spot: Spot): Generator<Difference> {
  const defaultable = !FREE_MAPS.test(spot.path);
  for (const key of Object.keys(Object.assign({}, spot.before, spot.after)).sort()) {
    const [before, after] = [at(spot.before, key) ?? undefined, at(spot.after, key) ?? undefined];
    if (before === after) continue;
    const path = (spot.path + formatStep(key)).replace(/^\./, '');
    const [declared, veil] = [at(spot.declared, key), spot.veil.into(key, after ?? before)];
    yield* compare({ path, before, after, declared, holders: holdersBelow(spot, `f:${key}`), veil, defaultable });
  }
}

function* compareLists(spot: Spot, before: unknown[], after: unknown[]): Generator<Difference> {
  const known: Fields = Object.assign({}, ...spot.holders.map(({ fields }) => fields)) as Fields;
  const keys = pairingKeys(before, after, listKeysOf(known));
  const pairs = keys ? pairByKeys(before, after, keys) : pairByPosition(before, after);
  const items = childrenOf(before, known);
  const declaredItems = isList(spot.declared) ? spot.declared : [];
  const findDeclared = keys && finderOf(declaredItems, keys);
  for (const pair of pairs) {
    const item = after[pair.after] ?? before[pair.before];
    yield* compare({
      path: `${spot.path}[${pair.label}]`,
      before: before[pair.before],
      after: after[pair.after],
      declared: declaredItems[findDeclared ? findDeclared(item) : pair.after],
      holders: holdersBelow(spot, items[pair.before]?.step ?? ''),
      veil: spot.veil.into(0, item),
      defaultable: false,
    });
  }
  // Order matters: init containers run in it, and a variable sees only those before it.
  const stayers = pairs.filter((pair) => pair.before >= 0 && pair.after >= 0);
  if (keys && stayers.some((pair, index) => pair.before < (stayers[index - 1]?.before ?? -1))) {
    const order = (list: unknown[]): string[] => list.map((item) => labelOfItem(item, keys));
    yield differenceAt({ ...spot, before: order(before), after: order(after), holders: [], defaultable: false });
  }
}

function* compare(spot: Spot): Generator<Difference> {
  const { before, after, veil } = spot;
  const bothRecords = isRecord(before) && isRecord(after);
  const opensFreeMap = FREE_MAPS.test(spot.path) && isRecord(before ?? {}) && isRecord(after ?? {});
  if (!veil.opaque && (bothRecords || opensFreeMap)) yield* compareRecords(spot);
  else if (!veil.opaque && isList(before) && isList(after) && holdsRecords(before) && holdsRecords(after)) {
    yield* compareLists(spot, before, after);
  } else if (toJson(before) !== toJson(after)) yield differenceAt(spot);
}

/** How `after` differs from the live object, field by field. `declared` tells what was asked for from a default. */
export function differences(live: KubeObject, after: KubeObject, declared: KubeObject, veil: Veil): Difference[] {
  const withStatus = declared.status !== undefined;
  const holders = (live.metadata.managedFields ?? []).map((entry) => ({ entry, fields: entry.fieldsV1 }));
  const [before, reviewed] = [reviewable(live, withStatus), reviewable(after, withStatus)];
  const found = [...compareRecords({ path: '', before, after: reviewed, declared, holders, veil, defaultable: false })];
  // A new default is noise, as is the copy of `serviceAccountName`. Any other value that goes or changes is shown.
  const isNoise = ({ incidental, op, path }: Difference): boolean =>
    incidental && (op === 'add' || path.endsWith('.serviceAccount'));
  const shown = found.filter((difference) => !isNoise(difference));
  return shown.length > 0 ? shown : found;
}

/** A new object is shown as its manifest: the dry run's reply would add defaults, and addresses that change each time. */
export function creationDiff(declared: KubeObject, veil: Veil): FieldChange[] {
  return Object.entries(reviewable(declared, true))
    .filter(([, value]) => value !== undefined && !(isRecord(value) && isEmpty(value)))
    .map(([key, value]) => ({ path: key, op: 'add', after: veil.into(key, value).cover(value) }));
}
