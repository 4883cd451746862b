// Finds, in the text that a field had before, what stood where its generated values stand now.
import type { Occurrence } from './occurrences.js';

/** How much of the text on each side of a value is compared. */
const CONTEXT = 80;

export interface Candidate {
  start: number;
  text: string;
}

export interface Match extends Candidate {
  occurrence: Occurrence;
}

/** The text that agrees, going from two indexes in one direction. A text starts and ends as a line does. */
function commonText(one: string, from: number, other: string, otherFrom: number, step: 1 | -1): string {
  let common = '';
  for (let offset = 0; common.length < CONTEXT; offset += step) {
    const [character, otherCharacter] = [one[from + offset], other[otherFrom + offset]];
    if ((character ?? '\n') !== (otherCharacter ?? '\n')) break;
    common += character ?? '\n';
    if (character === undefined || otherCharacter === undefined) break;
  }
  return common;
}

/** What is on the value's own line counts most. Then comes the text before it, where its name mostly stands. */
function scoreOf(left: string, right: string): number {
  const onLine = [left, right].map((text) => text.split('\n', 1).join('').length + Number(text.includes('\n')));
  return [(onLine[0] ?? 0) + (onLine[1] ?? 0), left.length, right.length].reduce(
    (score, part) => score * 4 * CONTEXT + part,
  );
}

/** A value that is the whole text may have had any form, as when someone has chosen a password by hand. */
function matchWhole(occurrences: Occurrence[], text: string, before: string): Match[] | undefined {
  const [now = '', earlier = ''] = [text, before].map((one) => one.replace(/\n$/, ''));
  const isWhole = occurrences.every(({ start, end }) => start === 0 && end === now.length);
  if (!isWhole || now.includes('\n') !== earlier.includes('\n')) return undefined;
  return occurrences.map((occurrence) => ({ occurrence, start: 0, text: earlier }));
}

/** When only the values differ, and none in its length. That also tells apart values with no text between them. */
function matchInPlace(occurrences: Occurrence[], text: string, before: string): Match[] | undefined {
  if (text.length !== before.length) return undefined;
  let done = 0;
  for (const { start, end } of occurrences.toSorted((a, b) => a.start - b.start)) {
    if (text.slice(done, start) !== before.slice(done, start)) return undefined;
    done = Math.max(done, end);
  }
  if (text.slice(done) !== before.slice(done)) return undefined;
  return occurrences.map((one) => ({ occurrence: one, start: one.start, text: before.slice(one.start, one.end) }));
}

/** Pairs each value with the candidate that had the most similar text around it.  */
function matchByContext(
  occurrences: Occurrence[],
  text: string,
  before: string,
  candidatesFor: (occurrence: Occurrence) => Candidate[],
): Match[] {
  const scored = occurrences.flatMap((occurrence) =>
    candidatesFor(occurrence).flatMap((candidate) => {
      const [left, right] = [candidate.start - 1, candidate.start + candidate.text.length];
      const sameLeft = commonText(text, occurrence.start - 1, before, left, -1);
      const sameRight = commonText(text, occurrence.end, before, right, 1);
      const isPartOfWord = /\w/.test(`${sameLeft ? '' : before.charAt(left)}${sameRight ? '' : before.charAt(right)}`);
      return isPartOfWord ? [] : { ...candidate, occurrence, score: scoreOf(sameLeft, sameRight) };
    }),
  );
  // Two calls may give the same text, as a key and the certificate that is made with it.
  const takenBy = new Map<number, number>();
  const matches = new Map<Occurrence, Match>();
  for (const match of scored.sort((a, b) => b.score - a.score)) {
    const { occurrence, start } = match;
    if (matches.has(occurrence) || (takenBy.get(start) ?? occurrence.start) !== occurrence.start) continue;
    takenBy.set(start, occurrence.start);
    matches.set(occurrence, match);
  }
  return [...matches.values()];
}

export function matchesOf(...args: Parameters<typeof matchByContext>): Match[] {
  const [occurrences, text, before] = args;
  return matchWhole(occurrences, text, before) ?? matchInPlace(occurrences, text, before) ?? matchByContext(...args);
}
