import { at, isList, isRecord, numberAt, recordAt, textAt, type JsonRecord } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { failed, progressing, ready, sentence, UNOBSERVED, type Health } from '../health.js';
import { isBehind } from '../status.js';
import { conditionSignals } from './conditions.js';
import { meaningOf, RESTING, wordsOf } from './vocabulary.js';

const PHASE_FIELD = /(^|\b)(phase|state|status|health)$/;
/** Kinds that run to an end, for which `Running` is not yet good news. */
const RUNS_TO_AN_END = /(Run|Job|Workflow|Backup|Restore|Migration|Experiment|Build)$/;

const SILENT: Health = { state: 'unknown', message: 'Its health is unknown, as it reports none.' };

function explanationIn(status: unknown): string | undefined {
  return ['message', 'errorMessage', 'error', 'reason', 'description'].map((key) => textAt(status, key)).find(Boolean);
}

/** Fields such as `phase`, `state` and `clusterStatus`, also one level down, as in `health.status`. */
function phaseSignals(object: KubeObject, status: JsonRecord): Health[] {
  return Object.entries(status).flatMap(([field, value]) => {
    const name = wordsOf(field);
    if (!PHASE_FIELD.test(name) || /^(last|previous|desired|target)\b/.test(name)) return [];
    const phase = isRecord(value) ? ['phase', 'state', 'status'].map((key) => textAt(value, key)).find(Boolean) : value;
    if (typeof phase !== 'string') return [];
    const message = sentence(`Its ${field} is ${phase}`, explanationIn(value) ?? explanationIn(status));
    const state = /^running$/i.test(phase) && RUNS_TO_AN_END.test(object.kind) ? 'progressing' : meaningOf(phase);
    if (state) return [state === 'ready' ? ready() : { state, message }];
    return RESTING.test(wordsOf(phase)) ? [ready(message)] : [];
  });
}

function flagSignals(status: JsonRecord): Health[] {
  return ['ready', 'readyToUse', 'healthy', 'available'].flatMap((field) => {
    if (typeof status[field] !== 'boolean') return [];
    return status[field] ? ready() : progressing(sentence(`Its ${field} field is false`, explanationIn(status)));
  });
}

function errorSignals(status: JsonRecord): Health[] {
  return ['error', 'errors', 'errorMessage', 'failureMessage'].flatMap((field) => {
    const value = status[field];
    const first = isList(value) ? value[0] : value;
    const text = typeof first === 'string' ? first : textAt(first, 'message');
    return text ? [failed(sentence('It reports an error', text))] : [];
  });
}

function replicaSignals(object: KubeObject, status: JsonRecord): Health[] {
  const wanted = numberAt(object, 'spec', 'replicas') ?? numberAt(status, 'replicas');
  if (wanted === undefined) return [];
  return ['updated', 'ready', 'available'].flatMap((state) => {
    const have = numberAt(status, `${state}Replicas`);
    if (have === undefined) return [];
    const total = state === 'updated' ? Math.max(wanted, numberAt(status, 'replicas') ?? 0) : wanted;
    if (have < total) return progressing(`${have} of ${total} replicas ${state}.`);
    return state === 'updated' ? [] : ready();
  });
}

/** Health from the conventions that operators share. Each gives signals, and the worst of them decides. */
export function generalHealth(object: KubeObject): Health {
  const status = recordAt(object, 'status');
  if (isBehind(object)) return UNOBSERVED;
  const stated = [...conditionSignals(object), ...phaseSignals(object, status), ...flagSignals(status)];
  const signals = [...stated, ...errorSignals(status), ...replicaSignals(object, status)];
  const worst =
    signals.find(({ gaveUp }) => gaveUp) ??
    signals.find(({ state }) => state === 'failed') ??
    signals.find(({ state }) => state === 'progressing') ??
    signals[0];
  const isResting = at(object, 'spec', 'suspend') === true || at(object, 'spec', 'paused') === true;
  if (isResting && worst?.state !== 'failed') return ready('Paused, as its spec says.');
  return worst ?? SILENT;
}
