import { isList, isRecord } from '../model/json.js';
import { UserError } from '../model/errors.js';
import { compileExpression, type Expression, type Names } from './expression.js';
import { parseTemplate } from './template.js';

export function namesIn(names: Names, defined: object): string[] {
  return names.any ? Object.keys(defined) : [...names.optional.keys()].filter((name) => Object.hasOwn(defined, name));
}

/** An expression that does not parse is left out here, and reported when it is evaluated. */
function expressionsIn(template: unknown): Expression[] {
  if (isList(template) || isRecord(template)) return Object.values(template).flatMap(expressionsIn);
  if (typeof template !== 'string') return [];
  try {
    return parseTemplate(template).flatMap((part) =>
      typeof part === 'string' ? [] : compileExpression(part.expression),
    );
  } catch (error) {
    if (error instanceof UserError) return [];
    throw error;
  }
}

/** The vars whose values a template can hold, directly or through locals. */
export function varsUsedBy(template: unknown, vars: object, locals: Record<string, unknown>): Set<string> {
  const used = new Set<string>();
  const templates = new Set([template]);
  for (const next of templates) {
    for (const expression of expressionsIn(next)) {
      for (const name of namesIn(expression.vars, vars)) used.add(name);
      for (const name of namesIn(expression.locals, locals)) templates.add(locals[name]);
    }
  }
  return used;
}
