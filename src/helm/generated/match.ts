// Finds, in the text that a field had before, what stood where its generated values stand now.
import type { Span } from '../template-calls.js';
import type { Occurrence } from './occurrences.js';

/** How much of the text on each side of a value is compared. */
const CONTEXT = 4000;

export interface Candidate {
  start: number;
  text: string;
}

export interface Match extends Candidate {
  occurrence: Occurrence;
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

/** The one value of a text may have had any form too, if what is before it has not changed: a password in a URL. */
function matchAfterPrefix([occurrence, ...others]: Occurrence[], text: string, before: string): Match[] {
  if (!occurrence || others.length > 0) return [];
  const [prefix, suffix] = [text.slice(0, occurrence.start), text.slice(occurrence.end)];
  const [line = ''] = before.slice(prefix.length).split('\n');
  const separator = prefix && /^\W/.test(suffix) ? line.lastIndexOf(suffix.charAt(0)) : -1;
  const end = before.endsWith(suffix) ? before.length - suffix.length - prefix.length : separator;
  const isFound = before.startsWith(prefix) && end > 0 && end <= line.length;
  return isFound ? [{ occurrence, start: prefix.length, text: line.slice(0, end) }] : [];
}

/** The value's line with its line breaks, or its object in JSON that has none. */
function lineOf(text: string, { start, end }: Span): Span {
  const [, after = ''] = /^([^\n{}]*)/.exec(text.slice(end)) ?? [];
  return {
    start: Math.max(...['\n', '{', '}'].map((edge) => text.lastIndexOf(edge, start - 1))),
    end: end + after.length + 1,
  };
}

/** The indented block around the value with its first line, such as one item of a list in YAML. */
function blockOf(text: string, span: Span): Span {
  const above = text.slice(Math.max(0, span.start - CONTEXT), span.start).split('\n');
  const below = text.slice(span.end, span.end + CONTEXT).split('\n');
  const depth = above.at(-1)?.search(/[^ \t-]|$/) ?? 0;
  const isOutside = (line: string): boolean => /\S/.test(line) && line.search(/\S/) < depth;
  const [first, next] = [
    above.findLastIndex(isOutside),
    below.findIndex((line, index) => index > 0 && isOutside(line)),
  ];
  if (first < 0) return span;
  return {
    start: span.start - above.slice(first).join('\n').length,
    end: span.end + below.slice(0, next < 0 ? undefined : next).join('\n').length,
  };
}

/** Pairs each value with the candidate that had the most similar text around it. */
function matchByContext(
  occurrences: Occurrence[],
  text: string,
  before: string,
  candidatesFor: (occurrence: Occurrence) => Candidate[],
): Match[] {
  const isGenerated = new Uint8Array(text.length);
  for (const { start, end } of occurrences) isGenerated.fill(1, start, end);
  /** Another generated value agrees with anything, and a text starts and ends as a line does. */
  const commonLength = (from: number, earlierFrom: number, step: 1 | -1): number => {
    for (let length = 0; length < CONTEXT; length++) {
      const [one, other] = [text[from + length * step], before[earlierFrom + length * step]];
      if ((one ?? '\n') !== (other ?? '\n') && !isGenerated[from + length * step]) return length;
      if (one === undefined || other === undefined) return length + 1;
    }
    return CONTEXT;
  };
  const scored = occurrences.flatMap((occurrence) => {
    const scopes = [lineOf(text, occurrence), blockOf(text, occurrence)];
    return candidatesFor(occurrence).flatMap((candidate) => {
      const [left, right] = [candidate.start - 1, candidate.start + candidate.text.length];
      const [sameLeft, sameRight] = [
        commonLength(occurrence.start - 1, left, -1),
        commonLength(occurrence.end, right, 1),
      ];
      if (/\w/.test(`${sameLeft ? '' : before.charAt(left)}${sameRight ? '' : before.charAt(right)}`)) return [];
      // What does not agree on its line counts most, then in its block. Past that, a name mostly stands before its value.
      const misses = scopes.map(
        ({ start, end }) =>
          Math.max(0, occurrence.start - start - sameLeft) + Math.max(0, end - occurrence.end - sameRight),
      );
      return { ...candidate, occurrence, order: [...misses, -sameLeft, -sameRight] };
    });
  });
  scored.sort((a, b) => a.order.reduce((result, part, index) => result || part - (b.order[index] ?? 0), 0));
  // Two calls may give the same text, as a key and the certificate that is made with it.
  const takenBy = new Map<number, number>();
  const matches = new Map<Occurrence, Match>();
  for (const match of scored) {
    const { occurrence, start } = match;
    if (matches.has(occurrence) || (takenBy.get(start) ?? occurrence.start) !== occurrence.start) continue;
    takenBy.set(start, occurrence.start);
    matches.set(occurrence, match);
  }
  return [...matches.values()];
}

export function matchesOf(...args: Parameters<typeof matchByContext>): Match[] {
  const [occurrences, text, before] = args;
  const matches =
    matchWhole(occurrences, text, before) ?? matchInPlace(occurrences, text, before) ?? matchByContext(...args);
  return matches.length > 0 ? matches : matchAfterPrefix(occurrences, text, before);
}
