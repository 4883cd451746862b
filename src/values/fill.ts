import { UserError } from '../model/errors.js';
import { isList, type Path } from '../model/json.js';
import { asText } from './convert.js';
import { holdsTemplate, parseTemplate } from './template.js';
import { atField, SECRET, combineUnknowns, type Filled, type Value } from './value.js';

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
