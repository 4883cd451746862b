// What a part of a status says in single fields: phases, flags and errors.
import { isList, isRecord, textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { failed, progressing, ready, sentence, type Health } from '../health.js';
import type { Part } from './parts.js';
import { isUnderWay } from './runs.js';
import { isActivity, isSideIssue, meaningOf, PAUSED, wordsOf } from './vocabulary.js';
import { asksForState } from './wishes.js';

const PHASE_FIELD =
  /\b(phase|state|status|health|compliant|progress)$|^(ready|healthy|readiness|lifecycle|condition|result|verdict|outcome|provisioning|last operation)$/;
/** These are about health in a field of any name, such as `robustness`. */
const UNHEALTHY = /^(degraded|unhealthy|faulted)$/i;
const NOT_THE_PRESENT = /^(previous|desired|target|last (?!observed|operation))/;
const FLAGS = /^(is )?(ready|ready to use|healthy|available|synced|applied|pass|passed|success|succeeded)$/;
const ERRORS =
  /^((reconcile|reconciliation|sync|validation|config) )?(errors?|(err|error|failure) (message|msg|reason|description))$/;

export interface Phase {
  field: string;
  value: string;
  explanation?: string;
}

function explanationIn(status: unknown): string | undefined {
  return ['message', 'errorMessage', 'error', 'reason', 'description'].map((key) => textAt(status, key)).find(Boolean);
}

/** Fields such as `phase`, `state` and `clusterStatus`, also one level down, as in `health.status`. */
export function phasesIn({ status }: Part): Phase[] {
  return Object.entries(status).flatMap(([field, held]) => {
    const name = wordsOf(field);
    const saysUnhealthy = typeof held === 'string' && UNHEALTHY.test(held);
    if (NOT_THE_PRESENT.test(name) || !(PHASE_FIELD.test(name) || saysUnhealthy)) return [];
    const value = isRecord(held) ? ['phase', 'state', 'status'].map((key) => textAt(held, key)).find(Boolean) : held;
    return typeof value === 'string' ? { field, value, explanation: explanationIn(held) ?? explanationIn(status) } : [];
  });
}

function phaseSignal(object: KubeObject, { path }: Part, { field, value, explanation }: Phase): Health | undefined {
  // A controller that gathers the health of other objects writes this for those that report none.
  if (path.length > 0 && field === 'health' && /^unknown$/i.test(value)) return undefined;

  const message = sentence(`Its ${field} is ${value}`, explanation);
  if (asksForState(object, value)) return ready();
  const isJobUnstarted = /^job/.test(field) && /^created$/i.test(value);
  const state = isUnderWay(object, value) || isJobUnstarted ? 'progressing' : meaningOf(value);
  if (state === 'failed') return failed(message);
  if (PAUSED.test(wordsOf(value)) && !isActivity(value)) return ready(message);
  return state && (state === 'ready' ? ready() : progressing(message));
}

function flagSignal({ status, path }: Part, field: string): Health | undefined {
  const value = status[field];
  const text = typeof value === 'boolean' || typeof value === 'string' ? String(value).toLowerCase() : '';
  if (field === 'failed' && text === 'true') return failed(sentence('Its failed field is true', explanationIn(status)));
  // Inside the status, what is `available` may well be an upgrade.
  if (!FLAGS.test(wordsOf(field)) || (path.length > 0 && field === 'available')) return undefined;
  if (text === 'false') return progressing(sentence(`Its ${field} field is false`, explanationIn(status)));
  return text === 'true' ? ready() : undefined;
}

/** The text of an error, or of the first in a list. */
export function errorTextIn(value: unknown): string | undefined {
  const first = isList(value) ? value[0] : value;
  const text = typeof first === 'string' ? first : textAt(first, 'message');
  return text && !/^(none|<?nil>?|null|n\/a|no errors?|0|false)$/i.test(text) ? text : undefined;
}

export function phaseSignals(object: KubeObject, part: Part): Health[] {
  const phases = phasesIn(part);
  const main = phases.filter(({ field }) => !isSideIssue(object.kind, field));
  return [
    ...(main.length > 0 || 'conditions' in part.status ? main : phases).flatMap(
      (phase) => phaseSignal(object, part, phase) ?? [],
    ),
    ...Object.keys(part.status).flatMap((field) => flagSignal(part, field) ?? []),
  ];
}

export function errorSignals({ status }: Part): Health[] {
  return Object.entries(status).flatMap(([field, value]) => {
    const text = ERRORS.test(wordsOf(field)) ? errorTextIn(value) : undefined;
    return text ? failed(sentence('It reports an error', text)) : [];
  });
}
