import { Environment } from '@marcbachmann/cel-js';
import { messageOf, UserError } from '../model/errors.js';
import { withExtensions } from './cel-extensions.js';

export function celEnvironment(): Environment {
  return withExtensions(
    new Environment({
      unlistedVariablesAreDyn: true,
      enableOptionalTypes: true,
      homogeneousAggregateLiterals: false,
    }),
  );
}

/** A CEL error as one line, without the library's drawing of the expression. */
export function summaryOf(error: unknown): string {
  return messageOf(error).replace(/\n[^]*/, '');
}

/** Runs `work`, and turns CEL's errors into a `UserError`. */
export function explainingCel<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new UserError(summaryOf(error));
  }
}
