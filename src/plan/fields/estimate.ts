import { at, isList, isRecord, type JsonRecord } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { isEmpty, isStoredAs, type Place } from './equivalence.js';
import { childrenOf, finderOf, holdsNode, isGranular, listKeysOf, type Fields } from './field-set.js';

export interface Holders {
  ours: Fields;
  others: Fields;
  /** True when this very manifest was applied last: then whatever kapply still holds is as declared. */
  sameManifest: boolean;
  /** A custom resource is stored as it is sent. */
  keepsEmptyValues: boolean;
}

/** Unlike an empty struct, such as `emptyDir: {}`, an empty map is not stored. */
const MAPS = /^(labels|annotations|nodeSelector|matchLabels|selector|data|binaryData|limits|requests)$/;

function below(holders: Holders, step: string): Holders {
  return { ...holders, ours: holders.ours?.[step], others: holders.others?.[step] };
}

/** Of a value that the live object lacks. An empty one that kapply holds already has shown that the server drops it. */
function isDropped(declared: unknown, { ours, keepsEmptyValues }: Holders, [, key]: Place): boolean {
  if (!isEmpty(declared)) return false;
  return ours !== undefined || (!keepsEmptyValues && (isList(declared) || (isRecord(declared) && MAPS.test(`${key}`))));
}

/** What stays of a value that is not declared. */
function remainder(live: unknown, holders: Holders, isItem: boolean): unknown {
  const { ours, others } = holders;
  if (!ours) return live;
  if (!others || (isItem && !holdsNode(others))) return undefined;
  return isGranular(ours) ? merge(isList(live) ? [] : {}, live, holders, ['', '']) : live;
}

function mergeRecord(declared: JsonRecord, live: JsonRecord, holders: Holders, parent: Place[1]): JsonRecord {
  const entries = Object.keys({ ...live, ...declared }).map((key): [string, unknown] => {
    const [value, inner] = [at(declared, key), below(holders, `f:${key}`)];
    return [
      key,
      value === undefined ? remainder(live[key], inner, false) : merge(value, at(live, key), inner, [parent, key]),
    ];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** Declared items come in their declared order, around those of others. */
function mergeList(declared: unknown[], live: unknown[], holders: Holders, parent: Place[1]): unknown[] {
  const known = { ...holders.others, ...holders.ours };
  const items = childrenOf(live, known);
  const partners = declared.map(finderOf(live, listKeysOf(known) ?? []));
  const queue = declared.map((value, index) => {
    const partner = items[partners[index] ?? -1];
    return partner ? merge(value, partner.value, below(holders, partner.step), [parent, index]) : value;
  });
  const paired = new Set(partners);
  const merged: unknown[] = [];
  let next = 0;
  for (const { key, value, step } of items) {
    if (paired.has(+key)) {
      do merged.push(queue[next]);
      while (partners[next++] === -1);
    } else merged.push(remainder(value, below(holders, step), true));
  }
  return [...merged, ...queue.slice(next)].filter((item) => item !== undefined);
}

function merge(declared: unknown, live: unknown, holders: Holders, place: Place): unknown {
  const { ours, others, sameManifest } = holders;
  if (sameManifest && ours && !isGranular(ours)) return live;
  if (live === undefined) return isDropped(declared, holders, place) ? undefined : declared;

  const granular = isGranular(ours) || isGranular(others);
  if (isList(declared) && isList(live) && granular) return mergeList(declared, live, holders, place[1]);
  if (isRecord(declared) && isRecord(live)) {
    const onlyDefaults = (!ours && !others) || (isEmpty(declared) && !/selector$/i.test(`${place[1]}`));
    if (granular || onlyDefaults) return mergeRecord(declared, live, holders, place[1]);
  }
  return isStoredAs(declared, live, place) ? live : declared;
}

/** What server-side apply would make of `live`, worked out from the managed fields, without defaults or admission. */
export function estimateApply(body: KubeObject, live: KubeObject, holders: Holders): KubeObject {
  return mergeRecord(body, live, holders, '') as KubeObject;
}
