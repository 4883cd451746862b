import { at, isList, isRecord, type JsonRecord } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import { isEmpty, isStoredAs, type ParentAndKey } from './equivalence.js';
import { childrenOf, finderOf, ownsNode, isGranular, listKeysOf, type Fields } from './field-set.js';

interface FieldOwnership {
  ours: Fields;
  others: Fields;
  /** True when this very manifest was applied last: then whatever kapply still holds is as declared. */
  sameManifest: boolean;
  /** A custom resource is stored as it is sent. */
  keepsEmptyValues: boolean;
}

type Key = ParentAndKey[1];

/** Unlike an empty struct, such as `emptyDir: {}`, an empty map is not stored. */
const MAPS = /^(labels|annotations|nodeSelector|matchLabels|selector|data|binaryData|limits|requests)$/;

function below(ownership: FieldOwnership, step: string): FieldOwnership {
  return { ...ownership, ours: ownership.ours?.[step], others: ownership.others?.[step] };
}

/** Of a value that the live object lacks. An empty one that kapply holds already has shown that the server drops it. */
function isDropped(declared: unknown, { ours, keepsEmptyValues }: FieldOwnership, [, key]: ParentAndKey): boolean {
  if (!isEmpty(declared)) return false;
  return ours !== undefined || (!keepsEmptyValues && (isList(declared) || (isRecord(declared) && MAPS.test(`${key}`))));
}

/** What stays of a value that is not declared. */
function remainder(live: unknown, ownership: FieldOwnership, isItem: boolean): unknown {
  const { ours, others } = ownership;
  if (!ours) return live;
  if (!others || (isItem && !ownsNode(others))) return undefined;
  return isGranular(ours) ? merge(isList(live) ? [] : {}, live, ownership, ['', '']) : live;
}

function mergeRecord(declared: JsonRecord, live: JsonRecord, ownership: FieldOwnership, parent: Key): JsonRecord {
  const entries = Object.keys({ ...live, ...declared }).map((key): [string, unknown] => {
    const [value, inner] = [at(declared, key), below(ownership, `f:${key}`)];
    return [
      key,
      value === undefined ? remainder(live[key], inner, false) : merge(value, at(live, key), inner, [parent, key]),
    ];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** Declared items come in their declared order, around those of others. */
function mergeList(declared: unknown[], live: unknown[], ownership: FieldOwnership, parent: Key): unknown[] {
  const known = { ...ownership.others, ...ownership.ours };
  const items = childrenOf(live, known);
  const partners = declared.map(finderOf(live, listKeysOf(known) ?? []));
  const queue = declared.map((value, index) => {
    const partner = items[partners[index] ?? -1];
    return partner ? merge(value, partner.value, below(ownership, partner.step), [parent, index]) : value;
  });
  const paired = new Set(partners);
  const merged: unknown[] = [];
  let next = 0;
  for (const { key, value, step } of items) {
    if (paired.has(+key)) {
      do merged.push(queue[next]);
      while (partners[next++] === -1);
    } else merged.push(remainder(value, below(ownership, step), true));
  }
  return [...merged, ...queue.slice(next)].filter((item) => item !== undefined);
}

function merge(declared: unknown, live: unknown, ownership: FieldOwnership, place: ParentAndKey): unknown {
  const { ours, others, sameManifest } = ownership;
  if (sameManifest && ours && (live === undefined || !isGranular(ours))) return live;
  if (live === undefined) return isDropped(declared, ownership, place) ? undefined : declared;

  const granular = isGranular(ours) || isGranular(others);
  if (isList(declared) && isList(live) && granular) return mergeList(declared, live, ownership, place[1]);
  if (isRecord(declared) && isRecord(live)) {
    const onlyDefaults = (!ours && !others) || (isEmpty(declared) && !/selector$/i.test(`${place[1]}`));
    if (granular || onlyDefaults) return mergeRecord(declared, live, ownership, place[1]);
  }
  return isStoredAs(declared, live, place) ? live : declared;
}

/** What server-side apply would make of `live`, worked out from the managed fields, without defaults or admission. */
export function predictApply(body: KubeObject, live: KubeObject, ownership: FieldOwnership): KubeObject {
  return mergeRecord(body, live, ownership, '') as KubeObject;
}
