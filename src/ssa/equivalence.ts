import { isList, isRecord } from '../model/json.js';
import { parseQuantity } from '../kube/quantity.js';

const QUANTITY_MAPS =
  /^(limits|requests|hard|capacity|overhead|podFixed|max|min|default|defaultRequest|maxLimitRequestRatio)$/;
const QUANTITY_FIELDS = /^(sizeLimit|averageValue|divisor)$/;

/** What the server fills in inside the lists and records that are replaced whole, in built-in kinds. */
const DEFAULTS_IN_ATOMIC_VALUES = new Set([
  'apiGroup',
  'apiVersion',
  'kind',
  'protocol',
  'scope',
  'status',
  'volumeMode',
]);

/** The last two keys on the way to a value. */
export type ParentAndKey = readonly [parent: string | number, key: string | number];

export function isEmpty(value: unknown): boolean {
  return !value || (typeof value === 'object' && Object.keys(value).length === 0);
}

function isSameQuantity(declared: unknown, live: unknown, [parent, key]: ParentAndKey): boolean {
  if (!QUANTITY_MAPS.test(`${parent}`) && !QUANTITY_FIELDS.test(`${key}`)) return false;
  const amount = parseQuantity(declared);
  return amount !== undefined && amount === parseQuantity(live);
}

/** Whether `live` is how the server stores `declared`: quantities respelt, empty values dropped, defaults added. */
export function isStoredAs(declared: unknown, live: unknown, place: ParentAndKey): boolean {
  if (declared === live) return true;
  if (live === undefined || live === null) return isEmpty(declared);
  const [, parent] = place;
  if (isList(declared)) {
    return (
      isList(live) &&
      live.length === declared.length &&
      declared.every((item, index) => isStoredAs(item, live[index], [parent, index]))
    );
  }
  if (isRecord(declared)) {
    return (
      isRecord(live) &&
      Object.keys(declared).every((key) =>
        isStoredAs(declared[key], Object.hasOwn(live, key) ? live[key] : undefined, [parent, key]),
      ) &&
      Object.keys(live).every(
        (key) => Object.hasOwn(declared, key) || DEFAULTS_IN_ATOMIC_VALUES.has(key) || isBlank(live[key]),
      )
    );
  }
  return isSameQuantity(declared, live, place);
}

/** Go writes out a struct or a time that was never set. */
function isBlank(value: unknown): boolean {
  return value === null || (isRecord(value) && Object.values(value).every(isBlank));
}
