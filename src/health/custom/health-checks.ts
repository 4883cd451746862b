import { messageOf, UserError } from '../../model/errors.js';
import { groupKindOf, groupOf, type KubeObject } from '../../model/object.js';
import type { HealthCheck } from '../../model/settings.js';
import type { compileCel } from '../../values/cel.js';
import { failed, progressing, ready, sentence, type Assess } from '../health.js';

/** As in Flux, the first expression that holds decides. */
const ORDER = ['inProgress', 'failed', 'current'] as const;

function compileCheck(check: HealthCheck, compile: typeof compileCel): Assess {
  const tests = ORDER.flatMap((name) => {
    const text = check[name];
    try {
      return text ? [{ name, text, holds: compile(text) }] : [];
    } catch (error) {
      throw new UserError(sentence(`In health-checks, "${name}" of ${check.kind} is not valid CEL`, messageOf(error)));
    }
  });
  return (object: KubeObject) => {
    for (const { name, text, holds } of tests) {
      let outcome: unknown;
      try {
        outcome = holds({ spec: {}, status: {}, ...object });
      } catch (error) {
        // Most often a field that the controller has yet to write.
        return progressing(sentence(`Its health check "${name}" cannot be evaluated`, messageOf(error)));
      }
      if (typeof outcome !== 'boolean') {
        return failed(`Its health check "${name}" must give true or false.`, { final: true });
      }
      if (!outcome) continue;
      if (name === 'current') return ready();
      const message = sentence(`Its health check "${name}" holds`, text);
      return name === 'failed' ? failed(message, { gaveUp: object.status ?? {} }) : progressing(message);
    }
    return progressing(sentence('Its health check "current" does not hold', check.current));
  };
}

/** The input `health-checks`, by kind and group. A check covers every version of its kind. */
export async function compileHealthChecks(checks: HealthCheck[]): Promise<Map<string, Assess>> {
  const byKind = new Map<string, Assess>();
  if (checks.length === 0) return byKind;
  const { compileCel } = await import('../../values/cel.js');
  for (const check of checks) {
    const kind = groupKindOf({ group: groupOf(check.apiVersion), kind: check.kind });
    if (byKind.has(kind)) throw new UserError(`In health-checks, ${kind} has more than one entry.`);
    byKind.set(kind, compileCheck(check, compileCel));
  }
  return byKind;
}
