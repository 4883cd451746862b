import { at, isList, isRecord, numberAt, recordAt, textAt, type JsonRecord } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { failed, progressing, ready, sentence, UNKNOWN, UNOBSERVED, type Health } from '../health.js';
import { isBehind } from '../status.js';
import { conditionSignals, weakConditionSignals } from './conditions.js';
import { meaningOf, PAUSED, wordsOf } from './vocabulary.js';

const PHASE_FIELD = /(^|\b)(phase|state|status|health|compliant)$/;
/** Kinds that run to an end, so that `Running` does not mean ready. */
const RUNS_TO_AN_END = /(Run|Job|Workflow|Backup|Restore|Migration|Experiment|Build)$/;

function explanationIn(status: unknown): string | undefined {
  return ['message', 'errorMessage', 'error', 'reason', 'description'].map((key) => textAt(status, key)).find(Boolean);
}

/** Fields such as `phase`, `state` and `clusterStatus`, also one level down, as in `health.status`. */
function phaseSignals(object: KubeObject, status: JsonRecord): Health[] {
  return Object.entries(status).flatMap(([field, value]) => {
    const name = wordsOf(field);
    if (!PHASE_FIELD.test(name) || /^(previous|desired|target)\b/.test(name)) return [];
    const phase = isRecord(value) ? ['phase', 'state', 'status'].map((key) => textAt(value, key)).find(Boolean) : value;
    if (typeof phase !== 'string') return [];
    const message = sentence(`Its ${field} is ${phase}`, explanationIn(value) ?? explanationIn(status));
    const state = /^running$/i.test(phase) && RUNS_TO_AN_END.test(object.kind) ? 'progressing' : meaningOf(phase);
    if (state) return [state === 'ready' ? ready() : { state, message }];
    return PAUSED.test(wordsOf(phase)) ? [ready(message)] : [];
  });
}

function flagSignals(status: JsonRecord): Health[] {
  return ['ready', 'readyToUse', 'healthy', 'available'].flatMap((field) => {
    if (typeof status[field] !== 'boolean') return [];
    return status[field] ? ready() : progressing(sentence(`Its ${field} field is false`, explanationIn(status)));
  });
}

function errorSignals(status: JsonRecord): Health[] {
  return ['error', 'errors', 'errorMessage', 'errorDescription', 'errMsg', 'failureMessage'].flatMap((field) => {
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

function firstNumber(holder: JsonRecord, pattern: RegExp): number | undefined {
  return Object.entries(holder).flatMap(([field, value]) =>
    pattern.test(field) && typeof value === 'number' ? value : [],
  )[0];
}

/** Pairs such as `desiredNumberScheduled` and `numberReady`, or `members` and `readyMembers`. */
function countSignals(holder: JsonRecord): Health[] {
  const wanted = firstNumber(holder, /^(desired|expected)[A-Z]|^(members|instances|size)$/);
  const have = firstNumber(holder, /^(ready|available)([A-Z]|$)|^(number|current)(Ready|Healthy)$/);
  if (wanted === undefined || have === undefined) return [];
  return [have < wanted ? progressing(`${have} of ${wanted} ready.`) : ready()];
}

/** The status and the records inside it. Lists are left out, as they often hold history. */
function recordsIn(holder: JsonRecord, depth = 2): JsonRecord[] {
  const children = depth > 0 ? Object.entries(holder).filter(([field]) => !/^(last|previous)/.test(field)) : [];
  return [holder, ...children.flatMap(([, child]) => (isRecord(child) ? recordsIn(child, depth - 1) : []))];
}

/** For a status whose top level says nothing about health, as many operators report by component. */
function weakSignals(object: KubeObject, status: JsonRecord): Health[] {
  const signals = recordsIn(status).flatMap((part) => {
    return [...weakConditionSignals(object, part), ...phaseSignals(object, part), ...countSignals(part)];
  });
  // Conditions or a reason show that a controller is at work, even if they say nothing about health yet.
  const hasBegun = isList(status.conditions) || Boolean(textAt(status, 'reason'));
  const message = sentence('Its controller has given no verdict', textAt(status, 'reason'));
  return signals.length === 0 && hasBegun ? [{ ...progressing(message), tentative: true }] : signals;
}

/** Health from the conventions that operators share. Each gives signals, and the worst of them decides. */
export function generalHealth(object: KubeObject): Health {
  const status = recordAt(object, 'status');
  if (isBehind(object)) return UNOBSERVED;
  const stated = [
    ...conditionSignals(object),
    ...phaseSignals(object, status),
    ...flagSignals(status),
    ...errorSignals(status),
    ...replicaSignals(object, status),
  ];
  const signals = stated.length > 0 ? stated : weakSignals(object, status);
  const worst =
    signals.find(({ gaveUp }) => gaveUp) ??
    signals.find(({ state }) => state === 'failed') ??
    signals.find(({ state }) => state === 'progressing') ??
    signals[0];
  const isPaused = at(object, 'spec', 'suspend') === true || at(object, 'spec', 'paused') === true;
  if (isPaused && worst?.state !== 'failed') return ready('Paused, as its spec says.');
  return worst ?? UNKNOWN;
}
