// The macros that the library lacks, or gives a narrower meaning than cel-go, which Flux uses.
import { EvaluationError, Optional, ParseError, type ASTNode, type Environment } from '@marcbachmann/cel-js';
import { at } from '../model/json.js';
import { STRING_LITERAL } from './template.js';

// The library documents its macros, and has no types for what it hands them.
interface Scope {
  forkWithVariable(name: string, type: unknown): Scope;
  reuse(parent: Scope): Scope;
  setIterValue(value: unknown, evaluator: Evaluator): Scope;
}
interface Checker {
  check(node: ASTNode, scope: Scope): unknown;
  getType(name: string): unknown;
}
interface Evaluator {
  run(node: ASTNode, scope: Scope): unknown;
}
interface Macro {
  async: false;
  typeCheck(checker: Checker, macro: Macro, scope: Scope): unknown;
  evaluate(evaluator: Evaluator, macro: Macro, scope: Scope): unknown;
}

/** The library's own `has` refuses an index on the way to the field, as in `has(list[0].field)`. */
function has({ args: [selection] }: { args: [ASTNode] }): Macro {
  if (selection.op !== '.') throw new ParseError('has() needs a field, as in has(status.phase)');
  const [holder, field] = selection.args;
  return {
    async: false,
    typeCheck(checker, _, scope) {
      checker.check(holder, scope);
      return checker.getType('bool');
    },
    evaluate(evaluator, _, scope) {
      const found = evaluator.run(holder, scope);
      const value: unknown = found instanceof Optional ? found.orValue(null) : found;
      return value instanceof Map ? value.has(field) : at(value, field) !== undefined;
    },
  };
}

function optionalMapper(wrap: (result: unknown) => unknown) {
  return ({ receiver, args: [variable, body] }: { receiver: ASTNode; args: [ASTNode, ASTNode] }): Macro => {
    if (variable.op !== 'id') throw new ParseError('the first argument must be the name of a variable');
    let inner: Scope;
    return {
      async: false,
      typeCheck(checker, _, scope) {
        checker.check(receiver, scope);
        inner = scope.forkWithVariable(variable.args, checker.getType('dyn'));
        checker.check(body, inner);
        return checker.getType('optional<dyn>');
      },
      evaluate(evaluator, _, scope) {
        const optional = evaluator.run(receiver, scope);
        if (!(optional instanceof Optional)) throw new EvaluationError('only an optional can be mapped');
        if (!optional.hasValue()) return optional;
        return wrap(evaluator.run(body, inner.reuse(scope).setIterValue(optional.value(), evaluator)));
      },
    };
  };
}

/** CEL's patterns are RE2's, which spells flags, anchors and named groups differently from JavaScript. */
function matches(text: string, pattern: string): boolean {
  const [lead = '', flags = ''] = /^\(\?([ims]+)\)/.exec(pattern) ?? [];
  const spelling: Record<string, string> = { '\\A': '(?<![^])', '\\z': '(?![^])', '(?P<': '(?<' };
  const source = pattern.slice(lead.length).replace(/\\.|\(\?P</g, (token) => spelling[token] ?? token);
  return new RegExp(source, source.includes('\\p{') ? `${flags}u` : flags).test(text);
}

const STRING_OR_REPLACED_CALL = new RegExp(`${STRING_LITERAL.source}|\\b(has|matches)(?=\\s*\\()`, 'g');

/** The library lets none of its functions be replaced, so ours have the same names in capitals. */
export function callingOurMacros(source: string): string {
  return source.replace(STRING_OR_REPLACED_CALL, (token, name?: string) => name?.toUpperCase() ?? token);
}

export function withMacros(environment: Environment): Environment {
  return environment
    .registerFunction('HAS(ast): bool', has)
    .registerFunction('string.MATCHES(string): bool', matches)
    .registerFunction('MATCHES(string, string): bool', matches)
    .registerFunction(
      'optional.optMap(ast, ast): optional<dyn>',
      optionalMapper((result) => Optional.of(result)),
    )
    .registerFunction(
      'optional.optFlatMap(ast, ast): optional<dyn>',
      optionalMapper((result) => result),
    );
}
