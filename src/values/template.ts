import { UserError } from '../model/errors.js';
import { isList, isRecord, type Path } from '../model/json.js';
import { asText, atField, combineUnknowns, SECRET, type Filled, type Value } from './value.js';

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

type Evaluate = (expression: string) => Value;

function isName([first, second, third]: Path): boolean {
  return first === 'metadata' && (second === 'name' || second === 'namespace') && third === undefined;
}

/** A result is never scanned again, so a var that holds `${…}` stays text. */
function render(text: string, evaluate: Evaluate, path: Path): Value {
  const parts = parseTemplate(text).map((part): Value => {
    const result = typeof part === 'string' ? { value: part, secret: false } : evaluate(part.expression);
    return result.unknown === 'index' && isName(path) ? { value: '*', secret: result.secret } : result;
  });
  if (parts.length === 1 && parts[0]) return parts[0];
  if (parts.some(({ value }) => value === null)) throw new UserError('An expression inside a longer string gave null.');
  const unknown = combineUnknowns(parts);
  return {
    value: parts.map((part) => (unknown && part.secret && !part.unknown ? SECRET : asText(part.value))).join(''),
    secret: parts.some(({ secret }) => secret),
    unknown,
  };
}

/** Evaluates every string and key of a JSON value. Throws a `FieldError`. What holds no expression is shared. */
export function fill<T>(template: T, evaluate: Evaluate): Filled<T> {
  const secretPaths: Path[] = [];
  const unknownPaths: Path[] = [];

  const fillKey = (key: string, path: Path): string => {
    if (!key.includes('${')) return key;
    const { value, secret, unknown } = render(key, evaluate, []);
    if (secret || unknown)
      throw new UserError(
        `A key of ${path.at(-1) ?? 'a mapping'} cannot hold a secret, or a value that is known only after apply.`,
      );
    return asText(value);
  };

  const fillValue = (node: unknown, path: Path): unknown => {
    if (typeof node === 'string') {
      const { value, secret, unknown } = atField(path, () => render(node, evaluate, path));
      if (secret) secretPaths.push(path);
      if (unknown) unknownPaths.push(path);
      return value;
    }
    if (isList(node))
      return node.map((item, index) => (holdsTemplate(item) ? fillValue(item, [...path, index]) : item));
    const filled = new Map<string, unknown>();
    for (const [written, child] of Object.entries(node as object)) {
      const key = atField([...path, written], () => {
        const evaluated = fillKey(written, path);
        if (filled.has(evaluated)) throw new UserError(`Two keys of one mapping both come to "${evaluated}".`);
        return evaluated;
      });
      filled.set(key, holdsTemplate(child) ? fillValue(child, [...path, key]) : child);
    }
    return Object.fromEntries(filled);
  };

  return { value: holdsTemplate(template) ? (fillValue(template, []) as T) : template, secretPaths, unknownPaths };
}
