// What a part of a status says in single fields: phases, flags and errors.
import { isList, isRecord, textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { failed, progressing, ready, sentence, type Health } from '../health.js';
import type { Part } from './parts.js';
import { runsToAnEnd } from './runs.js';
import { isActivity, meaningOf, PAUSED, wordsOf } from './vocabulary.js';
import { asksForState } from './wishes.js';

const PHASE_FIELD = /\b(phase|state|status|health|compliant)$|^(ready|healthy|readiness|lifecycle|condition)$/;
/** These are about health in a field of any name, such as `robustness`. */
const UNHEALTHY = /^(degraded|unhealthy|faulted)$/i;
const NOT_THE_PRESENT = /^(previous|desired|target|last (?!observed|operation))/;
const FLAGS = /^(is )?(ready|ready to use|healthy|available|synced|applied|pass|passed|success|succeeded)$/;
const ERRORS = /^(error|errors|error message|error description|err msg|failure message|failure reason)$/;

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
  const isRunUnfinished = runsToAnEnd(object) && /^running$/i.test(value);
  const isJobUnstarted = (runsToAnEnd(object) || /^job/.test(field)) && /^created$/i.test(value);
  const state = isRunUnfinished || isJobUnstarted ? 'progressing' : meaningOf(value);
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

function errorSignal({ status }: Part, field: string): Health | undefined {
  const value = ERRORS.test(wordsOf(field)) ? status[field] : undefined;
  const first = isList(value) ? value[0] : value;
  const text = typeof first === 'string' ? first : textAt(first, 'message');
  return text && !/^(none|nil|null|n\/a|no errors?)$/i.test(text)
    ? failed(sentence('It reports an error', text))
    : undefined;
}

export function phaseSignals(object: KubeObject, part: Part): Health[] {
  return [
    ...phasesIn(part).flatMap((phase) => phaseSignal(object, part, phase) ?? []),
    ...Object.keys(part.status).flatMap((field) => flagSignal(part, field) ?? []),
  ];
}

export function errorSignals(part: Part): Health[] {
  return Object.keys(part.status).flatMap((field) => errorSignal(part, field) ?? []);
}
