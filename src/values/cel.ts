import { Environment, type ParseResult } from '@marcbachmann/cel-js';
import { messageOf, UserError } from '../model/errors.js';
import { textAt } from '../model/json.js';

export function celEnvironment(): Environment {
  return new Environment({
    unlistedVariablesAreDyn: true,
    enableOptionalTypes: true,
    homogeneousAggregateLiterals: false,
  });
}

let plain: Environment | undefined;

/** Runs `work`, and turns CEL's errors into one line without the library's drawing of the expression. */
export function explainingCel<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new UserError(textAt(error, 'summary') ?? messageOf(error).replace(/\n[^]*/, ''));
  }
}

/** Compiling, and each evaluation, throws a `UserError`. Load this module with `await import()`. */
export function compileCel(text: string): (variables: Record<string, unknown>) => unknown {
  const program: ParseResult = explainingCel(() => (plain ??= celEnvironment()).parse(text));
  return (variables) => explainingCel((): unknown => program(variables));
}
