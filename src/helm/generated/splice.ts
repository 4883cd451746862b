// Puts the generated words of a field's earlier text into its new text, for values that cannot be given back to the chart.
import { isSame, textOf, type Field } from './fields.js';

/** A kept field's value, and what the chart gives in its place. */
export interface Substitution extends Pick<Field, 'role' | 'value'> {
  rendered: unknown;
}

/** A shorter text may be in another field by chance. */
const SHORTEST_PART = 4;

function decoded(value: unknown, role: Field['role']): string {
  return role === 'secret' ? Buffer.from(textOf(value), 'base64').toString('latin1') : textOf(value);
}

function encoded(text: string, role: Field['role']): string {
  return role === 'secret' ? Buffer.from(text, 'latin1').toString('base64') : text;
}

/** Words, and at the odd indexes what is between them. */
function wordsOf(text: string): string[] {
  return text.split(/([^\w+/=.]+)/);
}

/** How many words agree at the start of the lists, and how many of the others at the end. */
function commonEnds(words: string[], others: string[][]): [head: number, tail: number] {
  const shortest = Math.min(words.length, ...others.map(({ length }) => length));
  const agrees = (index: number): boolean => others.every((other) => other.at(index) === words.at(index));
  let [head, tail] = [0, 0];
  while (head < shortest && agrees(head)) head++;
  while (head + tail < shortest && agrees(-1 - tail)) tail++;
  return [head, tail];
}

/**
 * The field with the generated words of `before`, or undefined if they cannot be told from the rest. Its own words are those
 * in which it agrees with its `variants`, which have other generated values.
 */
export function spliced({ value, role }: Field, variants: unknown[], before: unknown): unknown {
  const [words = [], ...others] = [value, ...variants].map((one) => wordsOf(decoded(one, role)));
  // Go prints its monotonic clock after a time that it has just read.
  const earlier = wordsOf(decoded(before, role).replace(/ m=\+[\d.]+/g, ''));
  if (![earlier, ...others].every(({ length }) => length === words.length)) {
    // The generated part has any number of words, or else the text has changed. Only its ends can be compared.
    const [[head, tail], [sameHead, sameTail]] = [commonEnds(words, others), commonEnds(words, [earlier])];
    const isOnePart = words.length === 1 || others.some(({ length }) => length !== words.length);
    return isOnePart && sameHead >= head && sameTail >= Math.min(tail, words.length - sameHead) ? before : undefined;
  }
  const isOwn = (index: number): boolean => others.every((other) => other[index] === words[index]);
  if (words.every((word, index) => !isOwn(index) || earlier[index] === word)) return before;
  const isAligned = words.every((word, index) =>
    isOwn(index) ? index % 2 === 0 || earlier[index] === word : earlier[index]?.length === word.length,
  );
  return isAligned
    ? encoded(words.map((word, index) => (isOwn(index) ? word : earlier[index])).join(''), role)
    : undefined;
}

/** The field's value with the same substitution as a kept field has, or undefined if it lacks that text. */
export function substituted({ value, role }: Field, kept: Substitution): unknown {
  if (role === kept.role && isSame(value, kept.rendered)) return kept.value;
  const [rendered = [], live = []] = [kept.rendered, kept.value].map((one) => wordsOf(decoded(one, kept.role)));
  const [head, tail] = commonEnds(rendered, [live]);
  const [from = '', to = ''] = [rendered, live].map((words) => words.slice(head, words.length - tail).join(''));
  const text = decoded(value, role);
  return typeof value === 'string' && from.length >= SHORTEST_PART && text.includes(from)
    ? encoded(
        text.replaceAll(from, () => to),
        role,
      )
    : undefined;
}
