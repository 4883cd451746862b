// A renderer's output is evaluated like any manifest. That must not touch a `${` that came out of an evaluation.
// To tell it from the renderer's own, a second render gets the evaluated text with a mark before each `${`.
import { UserError } from '../model/errors.js';
import { at, isRecord, mapChildren } from '../model/json.js';
import type { Piece } from './before-render.js';
import { parseTemplate } from './template.js';
import { asText } from './value.js';

const MARK = 'kapplymark';
const OPENING = new RegExp(`(${MARK})?\\$+\\{`, 'gi');
const EVERY_MARK = new RegExp(MARK, 'gi');

function looksLikeTemplate(text: string): boolean {
  try {
    return parseTemplate(text).some((part) => part !== text);
  } catch (error) {
    if (error instanceof UserError) return true;
    throw error;
  }
}

/** Whether a second evaluation would change what these pieces came to. */
export function givesTemplate(pieces: Piece[]): boolean {
  const texts = pieces.map((piece) =>
    typeof piece === 'string' ? piece : piece.isDeferred ? '' : asText(piece.value),
  );
  return looksLikeTemplate(texts.join(''));
}

function marked(value: unknown): unknown {
  // The next piece may begin with the brace.
  if (typeof value === 'string') return value.replace(/(?<!\$)\$+(?=\{|$)/g, `${MARK}$&`);
  if (!isRecord(value)) return mapChildren(value, marked);
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [marked(key), marked(child)]));
}

export function withMarks(pieces: Piece[]): Piece[] {
  return pieces.map((piece) => {
    if (typeof piece === 'string') return marked(piece) as string;
    return piece.isDeferred ? piece : { ...piece, value: marked(piece.value) };
  });
}

/** Where the two renders do not match, no `${` counts as the renderer's own. */
function escapedText(text: string, withMark: unknown): string {
  const openings = typeof withMark === 'string' ? [...withMark.matchAll(OPENING)] : [];
  const isMatch = openings.length === text.match(OPENING)?.length;
  let next = 0;
  return text.replace(OPENING, (opening) =>
    isMatch && !openings[next++]?.[1] ? opening : `${opening.slice(0, -1)}\${`,
  );
}

/** `output` with `$${` for each `${` that has a mark in `outputWithMarks`, so that evaluating it gives that back. */
export function escapeMarked<T>(output: T, outputWithMarks: unknown): T;
export function escapeMarked(output: unknown, outputWithMarks: unknown): unknown {
  if (typeof output === 'string') return escapedText(output, outputWithMarks);
  if (!isRecord(output)) return mapChildren(output, (item, index) => escapeMarked(item, at(outputWithMarks, index)));
  const markedKeys = new Map(Object.keys(outputWithMarks ?? {}).map((key) => [key.replace(EVERY_MARK, ''), key]));
  const entries = Object.entries(output).map(([key, child]): [string, unknown] => {
    const markedKey = markedKeys.get(key);
    return [escapedText(key, markedKey), escapeMarked(child, at(outputWithMarks, markedKey ?? key))];
  });
  return Object.fromEntries(entries);
}
