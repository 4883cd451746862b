import { isList, isRecord, recordAt, textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { failed, progressing, ready, sentence, UNOBSERVED, type Health } from '../health.js';
import { conditionsIn, isBehind, observedGenerationIn, type Condition } from '../status.js';
import { isBad, isGood, isUnderWay, meaningOf, PAUSED, wordsOf } from './vocabulary.js';

/** Types that sum up the others, in order of rank. */
const SUMMARIES = ['Ready', 'Succeeded', 'Available', 'Healthy'];
/** Types that count even when the summary is true, as the summary may be about an earlier spec. */
const ESSENTIAL = /^(Ready|Available|Healthy|Synced|Reconciled|Accepted|Programmed|ResolvedRefs|Installed)$/;
const FAULT_OR_PROGRESS =
  /^(Stalled|Degraded|Failed|Failure|Error|NotReady|Reconciling|Progressing|Issuing)$|^Invalid|Reconcile|Terminal|Up(dat|grad)ing$/;

function quote({ type, status, reason, message }: Condition): string {
  return sentence(`Its condition ${type} is ${status}${reason && reason !== type ? ` (${reason})` : ''}`, message);
}

/** An unmet condition is a failure if its reason names one, and otherwise still in progress. */
function unmet(condition: Condition): Health {
  const isFault = condition.status !== 'Unknown' && isBad(wordsOf(condition.reason));
  return (isFault ? failed : progressing)(quote(condition));
}

function read(condition: Condition): Health | undefined {
  const { type, status, reason } = condition;
  const words = wordsOf(type);
  const holds = status === 'True';
  if (type === 'Stalled' && holds) return failed(quote(condition), { gaveUp: condition.raw });
  if (isBad(words)) return holds ? failed(quote(condition)) : undefined;
  // The Ansible operator keeps Running true, and tells by the reason whether a run is over.
  if (type === 'Running' && holds && reason === 'Running') return progressing(quote(condition));
  if (isUnderWay(words)) {
    // As on a Deployment, Progressing may stay true after success, and turn false on failure.
    if (holds) return meaningOf(reason) === 'ready' || type === 'Warning' ? undefined : unmet(condition);
    return type === 'Progressing' && isBad(wordsOf(reason)) ? failed(quote(condition)) : undefined;
  }
  if (!isGood(words)) return undefined;
  // Some operators call a run complete however it ended.
  if (holds) return type.startsWith('Complete') && isBad(wordsOf(reason)) ? unmet(condition) : ready();
  // Knative gives a severity to the conditions that have no bearing on readiness.
  const isAdvisory = /^(Info|Warning)$/.test(textAt(condition.raw, 'severity') ?? '') && !ESSENTIAL.test(type);
  return isAdvisory ? undefined : unmet(condition);
}

function readAll(object: KubeObject, conditions: Condition[]): Health[] {
  const summary = SUMMARIES.map((type) => conditions.find((each) => each.type === type)).find(Boolean);
  const counting = conditions.filter(({ type }) => {
    return summary?.status !== 'True' || type === summary.type || ESSENTIAL.test(type) || FAULT_OR_PROGRESS.test(type);
  });
  const ranked = summary ? [summary, ...counting.filter((each) => each !== summary)] : counting;
  const current = ranked.filter(({ raw }) => !isBehind(object, raw));
  const isOutdated = summary ? !current.includes(summary) : ranked.length > 0 && current.length === 0;
  return isOutdated ? [UNOBSERVED] : current.flatMap((condition) => read(condition) ?? []);
}

/** Gateway API reports for each parent, listener or ancestor. */
function partsOf(object: KubeObject): unknown[] {
  return Object.entries(recordAt(object, 'status'))
    .filter(([field]) => /^(parents|listeners|ancestors|ingress)$/.test(field))
    .flatMap(([, parts]) => (isList(parts) ? parts.filter(isRecord) : []));
}

/** What each of the object's conditions says, the summary first. */
export function conditionSignals(object: KubeObject): Health[] {
  const parts = partsOf(object).map((part) => readAll(object, conditionsIn(part)));
  // An entry for a parent that the spec no longer names is never brought up to date.
  const current = parts.filter((signals) => signals[0] !== UNOBSERVED);
  return [...readAll(object, conditionsIn(object.status)), ...(current.length > 0 ? current : parts).flat()];
}

/** A fallback that reads nested conditions, and takes a false one such as `Scheduled` for a step still to come. */
export function weakConditionSignals(object: KubeObject, holder: unknown): Health[] {
  const conditions = conditionsIn(holder);
  const pending = conditions.filter(({ type, status }) => {
    const words = wordsOf(type);
    return status === 'False' && /(ed|able)$/.test(words) && !isBad(words) && !isUnderWay(words) && !PAUSED.test(words);
  });
  return [...readAll(object, conditions), ...pending.map((each) => ({ ...progressing(quote(each)), tentative: true }))];
}

/** True when the status says which generation it is about. */
export function namesGeneration(object: KubeObject): boolean {
  const conditions = [object.status, ...partsOf(object)].flatMap(conditionsIn);
  return [object.status, ...conditions.map(({ raw }) => raw)].some((each) => observedGenerationIn(each) !== undefined);
}
