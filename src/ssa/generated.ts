// Finds the values that a webhook makes anew for each request. No plan can know those.
import { at, isList, isRecord, mapChildren, toJson } from '../model/json.js';
import { KNOWN_AFTER_APPLY } from '../model/manifest.js';
import type { FieldChange } from '../model/report.js';

const DAY_MS = 86_400_000;
const YEAR_MS = 365 * DAY_MS;

/** `2027-01-02T17:15`, `20270102-1715` and the like. A date alone holds long enough. */
const DATE_AND_TIME = /(20\d\d)[-./]?([01]\d)[-./]?([0-3]\d)[T _.-]?[0-2]\d[:.-]?[0-5]\d/g;
const CLOCK = /\b[0-2]?\d:[0-5]\d:[0-5]\d\b/;
/** In seconds, or with up to nine more digits. */
const UNIX_TIME = /(?<![\da-f])(\d{10})(\d{3}){0,3}(?![\da-f])/g;

/** Two requests in one second get the same time, so a time shows only by its form. One in the past is a fixed value. */
function holdsTime(text: string, now: number): boolean {
  const dates = [...text.matchAll(DATE_AND_TIME)].map(([, year, month, day]) => Date.parse(`${year}-${month}-${day}`));
  const instants = [...text.matchAll(UNIX_TIME)].map(([, seconds]) => Number(seconds) * 1000);
  if (dates.length + instants.length === 0) return CLOCK.test(text);
  return [...dates, ...instants].some((time) => time > now - 2 * DAY_MS && time < now + 11 * YEAR_MS);
}

/** What is known about the request, which a webhook may record: plans and deploys are often made by different users. */
export interface Request {
  now: number;
  username?: string;
}

function namesUser(text: string, username = ''): boolean {
  const spellings = [username, username.replace(/[^\w.-]/g, '-'), username.replace(/[^\w.-]/g, '_')];
  // A short name such as `admin` may be part of any other name, so it counts only as a word of its own.
  const words = text.split(/[\s"'\\=,;()]+/);
  return username !== '' && spellings.some((one) => (one.length > 8 ? text : words).includes(one));
}

function common(key: string | number, one: unknown, other: unknown, request: Request): unknown {
  const areAlike = isList(one) ? isList(other) && one.length === other.length : isRecord(one) && isRecord(other);
  if (areAlike) {
    const hasSameKeys = toJson(Object.keys(one as object).sort()) === toJson(Object.keys(other as object).sort());
    return hasSameKeys
      ? mapChildren(one, (child, inner) => common(inner, child, at(other, inner), request))
      : KNOWN_AFTER_APPLY;
  }
  if (one !== other) return KNOWN_AFTER_APPLY;
  // Images are often tagged with the time of their build, and none can be made for a request.
  if (/image$/i.test(`${key}`)) return one;
  const text = toJson(one).replace(/^"|"$/g, '');
  return holdsTime(text, request.now) || namesUser(text, request.username) ? KNOWN_AFTER_APPLY : one;
}

/** The path of any item or key beside this one. */
function anySiblingOf(path: string): string {
  return path.replace(/(\.[\w-]+|\[[^[]*\])$/, '[*]');
}

/** The mutations of one dry run, with each value unknown that a second one does not repeat, or a later one would not. */
export function withGeneratedUnknown(first: FieldChange[], second: FieldChange[], request: Request): FieldChange[] {
  const others = new Map(second.map((one) => [one.path, one]));
  return first.map((mutation) => {
    const other = others.get(mutation.path);
    const isNamedAnew = !other || holdsTime(mutation.path, request.now);
    // The name of the item or the key is what is generated.
    const path = isNamedAnew && mutation.op === 'add' ? anySiblingOf(mutation.path) : undefined;
    const after = path ? KNOWN_AFTER_APPLY : common(mutation.path, mutation.after, other?.after, request);
    return { ...mutation, ...(path && { path }), after, ...(after === KNOWN_AFTER_APPLY && { unknown: true }) };
  });
}

/** Whether a diff, with its generated values unknown, only puts new ones in the place of old ones. */
export function onlyRegenerates(diff: FieldChange[]): boolean {
  const renamed = new Set(diff.map(({ path }) => path).filter((path) => path.endsWith('[*]')));
  return diff.every(({ op, path, unknown }) =>
    op === 'remove' ? renamed.has(anySiblingOf(path)) : unknown && (op === 'change' || renamed.has(path)),
  );
}

/** Whether the value is the same, but for what is unknown in `known`. */
export function agreesWith(known: unknown, value: unknown): boolean {
  const filled = (one: unknown, other: unknown): unknown =>
    one === KNOWN_AFTER_APPLY ? other : mapChildren(one, (child, key) => filled(child, at(other, key)));
  return toJson(filled(known, value)) === toJson(value);
}
