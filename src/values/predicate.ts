// A CEL expression that asks a question of an object. Load this module with `await import()`.
import { EvaluationError, type Environment } from '@marcbachmann/cel-js';
import { UserError } from '../model/errors.js';
import type { KubeObject } from '../model/object.js';
import { suggestion } from '../model/text.js';
import { callingOurMacros, withMacros } from './cel-macros.js';
import { celEnvironment, explainingCel, summaryOf } from './cel.js';
import { toCel } from './value.js';

/** `isBroken` tells a mistake in the expression from a field that is not there yet. */
export type Answer = boolean | { error: string; isBroken: boolean };

const NOT_BOOLEAN = 'it must give true or false';
const USUAL_FIELDS = ['metadata', 'spec', 'status'];
/** What other tools call the object. */
const NAMES_OF_THE_OBJECT = ['self', 'object', 'obj'];
/** The library's codes for errors that another value of a field can end, such as a missing key or an empty string. */
const DEPENDS_ON_VALUES =
  /^(no_such_key|unknown_variable|optional_value_missing|invalid_(timestamp|duration))$|^index_out_of|_by_zero$|_conversion_error$/;
/** A field that is null has no value yet, and one that holds a fraction is an int when it reaches a whole number. */
const TYPE_THAT_MAY_CHANGE = /\bnull\b|dyn<double>/;

let environment: Environment | undefined;

/** Any field at the top of an object is a variable, so a missing one is a mistake only if its name shows that. */
function adviceOnVariable(name: string): string {
  if (NAMES_OF_THE_OBJECT.includes(name)) return ' Start at a field of the object, as in status.phase.';
  return USUAL_FIELDS.includes(name) ? '' : suggestion(name, USUAL_FIELDS);
}

function answerFor(error: unknown): Answer {
  const summary = summaryOf(error);
  if (!(error instanceof EvaluationError)) return { error: summary, isBroken: true };
  const { code, node } = error;
  const advice = node?.op === 'id' && code === 'unknown_variable' ? adviceOnVariable(node.args) : '';
  if (advice) return { error: `${summary}.${advice}`, isBroken: true };
  return { error: summary, isBroken: !DEPENDS_ON_VALUES.test(code) && !TYPE_THAT_MAY_CHANGE.test(summary) };
}

/** Throws a `UserError` for each mistake that shows without an object. */
export function compilePredicate(source: string): (object: KubeObject) => Answer {
  const program = explainingCel(() => (environment ??= withMacros(celEnvironment())).parse(callingOurMacros(source)));
  const { error, type } = program.check();
  if (error) throw new UserError(summaryOf(error));
  if (type !== 'bool' && type !== 'dyn') throw new UserError(`${NOT_BOOLEAN}, not a value of type ${type}`);
  return (object) => {
    try {
      const result: unknown = program(toCel(object) as Map<string, unknown>);
      if (typeof result === 'boolean') return result;
      return result === null ? { error: 'it gives null', isBroken: false } : { error: NOT_BOOLEAN, isBroken: true };
    } catch (error) {
      return answerFor(error);
    }
  };
}
