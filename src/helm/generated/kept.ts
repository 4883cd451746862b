// Fields whose generated part cannot be read back, such as a hash of a random value. Each keeps its live value for as long
// as the chart gives the same for it.
import { UserError } from '../../model/errors.js';
import { formatPath } from '../../model/json.js';
import { matchesAny, nameOf, type Selector } from '../../model/object.js';
import { listed } from '../../model/text.js';
import type { Output } from '../output.js';
import { findFields, fieldIdOf, isSame, textOf, type Field } from './fields.js';
import { layersOf } from './occurrences.js';
import type { Kept, StoredField } from './stored.js';

export interface KeptField extends Field {
  /** With it, `value` is the live one. */
  kept?: Kept;
  /** The sites of a value that this field would lose. */
  loses?: string[];
}

export function keeping(field: Field, value: unknown, kept: Omit<Kept, 'rendered'>): KeptField {
  return { ...field, value, kept: { ...kept, rendered: field.value } };
}

/** Words and what is between them. Go prints the monotonic clock after a time that it has just read. */
function wordsOf(value: unknown, { role }: Field): string[] {
  const text = role === 'secret' ? (layersOf(value)[1] ?? '') : textOf(value);
  return text.replace(/ m=\+[\d.]+/g, '').split(/([^\w+/=.]+)/);
}

/** Whether `before` has the field's own text. That is all in which the field agrees with its `variants`. */
export function hasSameText(field: Field, variants: unknown[], before: unknown): boolean {
  const [words = [], earlier = [], ...others] = [field.value, before, ...variants].map((one) => wordsOf(one, field));
  const isOwn = (index: number): boolean => others.every((other) => other.at(index) === words.at(index));
  const agrees = (index: number): boolean => earlier.at(index) === words.at(index);
  if (!isOwn(0) && words.length === 1) return true;
  if (words.length === earlier.length && others.every(({ length }) => length === words.length))
    return words.every((_, index) => !isOwn(index) || agrees(index));
  if (others.every(({ length }) => length === words.length) && !/[^\t-~]/.test(words.join(''))) return false;
  // The generated part itself has any number of words, so only the text before it and after it can be compared.
  const isOwnUpTo = (indexes: number[]): boolean => {
    const end = indexes.findIndex((index) => !isOwn(index));
    return indexes.slice(0, end < 0 ? undefined : end).every(agrees);
  };
  return isOwnUpTo(words.map((_, index) => index)) && isOwnUpTo(words.map((_, index) => -1 - index));
}

/**
 * The generated fields, with the earlier ones kept as they were. An earlier field that now has its value from `lookup` is
 * among them too, as it is no less secret.
 */
export function withEarlier(output: Output, generated: Field[], earlier: readonly StoredField[]): KeptField[] {
  const byId = new Map(earlier.map((one) => [fieldIdOf(one), one]));
  const ids = new Set(generated.map(({ id }) => id));
  const lookedUp = findFields(
    output,
    earlier.filter((one) => !ids.has(fieldIdOf(one))),
  );
  const irreplaceable = earlier.filter(({ kept }) => kept?.sites);
  return [...generated, ...lookedUp].flatMap((field): KeptField | [] => {
    const before = byId.get(field.id);
    // A new field with the same text is a copy.
    const same = (before ? [before] : irreplaceable).find((one) => one.kept && isSame(one.kept.rendered, field.value));
    if (same?.kept) return keeping(field, same.value, same.kept);
    if (ids.has(field.id)) return { ...field, loses: before?.kept?.sites };
    return isSame(before?.value, field.value) ? field : [];
  });
}

/** Lets go of every field that is made from a value which one must lose, so that they agree. `allow-replace` must select each. */
export function withReplacements(fields: KeptField[], { objects }: Output, allowReplace: Selector[]): KeptField[] {
  const lost = new Set(fields.flatMap(({ loses }) => loses ?? []));
  const isReplaced = ({ loses, kept }: KeptField): boolean =>
    (loses ?? kept?.sites ?? []).some((site) => lost.has(site));
  const refused = fields.filter(isReplaced).flatMap((field) => {
    const object = objects.get(field.place);
    return object && !matchesAny(allowReplace, object.id) ? { ...object, path: field.path } : [];
  });
  if (refused[0]) {
    const places = refused.map(({ id, path }) => `${formatPath(path)} of ${nameOf(id)}`);
    const names = new Set(refused.map(({ id }) => nameOf({ kind: id.kind, name: id.name })));
    throw new UserError(
      `This change would replace a generated value in ${listed(places, 10)}. kapply did not see that value being made, and ` +
        `cannot read it back from the cluster. Set it in the chart's values or, to get a new one, add ${listed([...names], 10)} to allow-replace.`,
      refused[0].source,
    );
  }
  return fields.map((field) => (isReplaced(field) ? withoutKept(field) : field));
}

export function withoutKept({ kept, loses, ...field }: KeptField): KeptField {
  return kept ? { ...field, value: kept.rendered } : field;
}
