import { UserError } from '../model/errors.js';
import { isList, isRecord } from '../model/json.js';

/** Literal text, or the source of an expression. */
type Part = string | { expression: string };

const LONGEST_EXPRESSION = 4096;

/** A CEL string, whose content is not code. */
export const STRING_LITERAL = /"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'/;
const TOKEN = new RegExp(`${STRING_LITERAL.source}|\\$\\{|[{}]`, 'g');
const EVERY_STRING = new RegExp(STRING_LITERAL, 'g');

/** A use of one of our names. A shell's `${count}`, `${var:-x}` and `${local[0]}` are not. */
const USES_OUR_NAMES =
  /(?<![\w.$/])((var|local)\s*(\.\s*[?A-Za-z_]|\[\??\s*(['"]|(var|local)\.))|count\.[a-z]|object\s*\()|\bin\s+(var|local)\b/;

/** The text up to the brace that closes an expression. Another `${` inside means that the outer one is a shell's. */
function bodyAt(text: string, start: number): { body: string; closed: boolean } {
  const rest = text.slice(start, start + LONGEST_EXPRESSION);
  let depth = 0;
  for (const { 0: token, index } of rest.matchAll(TOKEN)) {
    if (token === '{') depth++;
    else if (token === '${' || (token === '}' && depth-- === 0))
      return { body: rest.slice(0, index), closed: token === '}' };
  }
  return { body: rest, closed: false };
}

/** Cuts a string at each `${…}` that is ours. `$${` becomes `${`. */
export function parseTemplate(text: string): Part[] {
  const parts: Part[] = [];
  let literal = '';
  let position = 0;
  for (const { 0: opening, index } of text.matchAll(/\$?\$\{/g)) {
    if (index < position) continue;
    literal += text.slice(position, index);
    position = index + opening.length;
    const { body, closed } = opening === '${' ? bodyAt(text, position) : { body: '', closed: false };
    const use = USES_OUR_NAMES.exec(body.replace(EVERY_STRING, "''"));
    if (use && closed) {
      parts.push(literal, { expression: body.trim() });
      literal = '';
      position += body.length + 1;
    } else if (use && use.index === body.search(/\S/)) {
      throw new UserError(
        `An expression lacks its closing brace, holds another \${, or is longer than ${LONGEST_EXPRESSION} characters.`,
      );
    } else literal += '${';
  }
  return [...parts, literal + text.slice(position)].filter((part) => part !== '');
}

/** Whether any string or key in a JSON value has a `${`. */
export function holdsTemplate(value: unknown): boolean {
  if (typeof value === 'string') return value.includes('${');
  if (isList(value)) return value.some(holdsTemplate);
  return isRecord(value) && Object.keys(value).some((key) => key.includes('${') || holdsTemplate(value[key]));
}
