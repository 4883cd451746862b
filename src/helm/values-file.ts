// Helm gets a values file as it was written. Only a scalar that holds a template is replaced.
import { EVENT_ID, getScalarValue, SCALAR_STYLE, type Event, type ScalarEvent } from 'js-yaml';
import { parseDocument, parseLeniently } from '../files/yaml/parse.js';
import { lineCounter, splitDocuments, type DocumentText } from '../files/yaml/split.js';
import { rewording, UserError } from '../model/errors.js';
import { isRecord, toJson, unicodeEscape, type JsonRecord } from '../model/json.js';
import { ExpressionError, textOfPieces, valueOfPieces, type Piece } from '../values/before-render.js';

export type Evaluate = (text: string) => Piece[];

/** JSON on one line. YAML forbids some characters that JSON leaves unescaped, and takes others for line breaks. */
export function toFlowYaml(value: unknown): string {
  return toJson(value).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, unicodeEscape);
}

/** The mapping of each document that is not empty. */
export function parseValues(text: string, file: string): JsonRecord[] {
  return [...splitDocuments(text)].flatMap((yaml) => {
    const { value, lineOf } = parseDocument(yaml, file, true);
    if (value === null || value === undefined) return [];
    if (isRecord(value)) return [value];
    throw new UserError('Values must be a YAML mapping, with "name: value" on each line.', { file, line: lineOf([]) });
  });
}

function* scalarsAmong(events: Event[]): Generator<{ scalar: ScalarEvent; isKey: boolean }> {
  const open: { isMapping: boolean; children: number }[] = [];
  for (const event of events) {
    if (event.type === EVENT_ID.POP) {
      open.pop();
      continue;
    }
    const parent = open.at(-1);
    const isKey = parent !== undefined && parent.isMapping && parent.children++ % 2 === 0;
    if (event.type === EVENT_ID.SCALAR) yield { scalar: event, isKey };
    else if (event.type !== EVENT_ID.ALIAS) open.push({ isMapping: event.type === EVENT_ID.MAPPING, children: 0 });
  }
}

const BLOCK_HEADER = /(?<!\S)[|>][-+\d]{0,2}(?:[ \t]+#.*|[ \t]*)\n$/;

/** Where a scalar is, with its quotes or block header, but without its anchor and tag. It starts after `earliest`. */
function rangeOf({ style, valueStart, valueEnd }: ScalarEvent, text: string, earliest: number): [number, number] {
  if (style === SCALAR_STYLE.PLAIN) return [valueStart, valueEnd];
  if (style === SCALAR_STYLE.SINGLE_QUOTED || style === SCALAR_STYLE.DOUBLE_QUOTED)
    return [valueStart - 1, valueEnd + 1];
  return [earliest + text.slice(earliest, valueStart).search(BLOCK_HEADER), valueEnd];
}

/** Undefined if the text holds no template. */
function filledScalar(written: string, isKey: boolean, evaluate: Evaluate): string | undefined {
  const pieces = written.includes('${') ? evaluate(written) : [];
  if (pieces.every((piece) => piece === written)) return undefined;
  if (isKey && pieces.some((piece) => typeof piece !== 'string' && piece.secret))
    throw new UserError('A key cannot hold a secret.');
  return toFlowYaml(isKey ? textOfPieces(pieces) : valueOfPieces(pieces));
}

function filledDocument(yaml: DocumentText, file: string, evaluate: Evaluate): string {
  // It explains bad YAML, and checks the limits.
  parseDocument(yaml, file, true);
  const { events, indented } = parseLeniently(yaml, file);
  const { text } = indented;
  let [filled, copiedUntil, previousEnd] = ['', 0, 0];
  for (const { scalar, isKey } of scalarsAmong(events)) {
    const [start, end] = rangeOf(scalar, text, previousEnd);
    previousEnd = Math.max(previousEnd, end);
    const source = text.slice(start, end);
    const replacement = rewording(
      () => filledScalar(getScalarValue(text, scalar), isKey, evaluate),
      (error) => {
        const offset = Math.max(source.indexOf(error instanceof ExpressionError ? error.expression : '${'), 0);
        return new UserError(error.message, { file, line: lineCounter(text, yaml.line)(start + offset) });
      },
    );
    if (replacement === undefined) continue;
    // The line breaks stay, so that line numbers do.
    filled += text.slice(copiedUntil, start) + replacement + source.replace(/[^\n]+/g, '');
    copiedUntil = end;
  }
  return filled + text.slice(copiedUntil);
}

/** The text of a values file, with its templates evaluated. */
export function fillValues(fileText: string, file: string, evaluate: Evaluate): string {
  if (!fileText.includes('${')) return fileText;
  const text = fileText.replace(/\r\n?/g, '\n');
  let [filled, copiedUntil] = ['', 0];
  for (const yaml of splitDocuments(text)) {
    const start = text.indexOf(yaml.text, copiedUntil);
    filled +=
      text.slice(copiedUntil, start) + (yaml.text.includes('${') ? filledDocument(yaml, file, evaluate) : yaml.text);
    copiedUntil = start + yaml.text.length;
  }
  return filled + text.slice(copiedUntil);
}
