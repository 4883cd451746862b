import { at, isList, isRecord, recordAt, textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { failed, progressing, ready, sentence, UNOBSERVED, type Health } from '../health.js';
import { conditionsIn, isBehind, observedGenerationIn, type Condition } from '../status.js';
import type { Part } from './parts.js';
import { meaningOf, PAUSED, soundsBad, SWITCHED_OFF, wordsOf } from './vocabulary.js';

/** Types that sum up the others, in order of rank. */
const SUMMARIES = ['Ready', 'Succeeded', 'Available', 'Healthy'];
/** Types that count even when the summary is true, as the summary may be about an earlier spec. */
const ESSENTIAL =
  /^(Ready|Available|Healthy|Synced|Reconciled|Accepted|Programmed|ResolvedRefs|Installed|RolloutComplete)$|UpToDate$/;
const FAULT_OR_PROGRESS =
  /^(Stalled|Degraded|Failed|Failure|Error|NotReady|Reconciling|Progressing|Issuing|Scaling(Up|Down)?|RollingOut)$|^Invalid|Reconcile|Terminal|Up(dat|grad)ing$/;

/** These overrule a summary that is true. `Reconciling` does not, as some operators never change that reason. */
const NOT_YET_REASON = /^(Progressing|Pending|Creating|Provisioning|Initializing|Starting|Failed)$/;

function quote({ type, status, reason, message }: Condition): string {
  return sentence(`Its condition ${type} is ${status}${reason && reason !== type ? ` (${reason})` : ''}`, message);
}

/** An unmet condition is a failure if its reason names one, unless the controller says that it is trying again. */
function unmet(condition: Condition): Health {
  const isFault = condition.status !== 'Unknown' && meaningOf(condition.reason) === 'failed';
  const isRetried = /\b(retrying|will (be )?retr(y|ied))\b/i.test(condition.message);
  return (isFault && !isRetried ? failed : progressing)(quote(condition));
}

/** A condition that is true when all is well, such as `Ready`. */
function readGood(condition: Condition): Health | undefined {
  const { type, status, reason } = condition;
  if (status === 'True') {
    // Some operators call a run complete however it ended.
    if (type.startsWith('Complete') && soundsBad(reason)) return failed(quote(condition));
    // The Ansible operator keeps Running true, and tells by the reason whether a run is over.
    const isContradicted =
      (type === 'Running' && reason === 'Running') || (SUMMARIES.includes(type) && NOT_YET_REASON.test(reason));
    return isContradicted ? progressing(quote(condition)) : ready();
  }
  // Knative gives a severity to the conditions that have no bearing on readiness.
  const isAdvisory = /^(Info|Warning)$/.test(textAt(condition.raw, 'severity') ?? '');
  const isOptional = type.endsWith('Enabled') || SWITCHED_OFF.test(wordsOf(reason));
  return (isAdvisory || isOptional) && !ESSENTIAL.test(type) ? undefined : unmet(condition);
}

/** A condition that is true while something is amiss or under way, such as `Degraded` or `Reconciling`. */
function readUnfinished(condition: Condition): Health | undefined {
  const { type, status, reason } = condition;
  // As on a Deployment, Progressing may stay true after success, and turn false on failure.
  if (type === 'Progressing' && status !== 'True')
    return status === 'Unknown' || soundsBad(reason) ? unmet(condition) : undefined;
  const isOver = !soundsBad(type) && (meaningOf(reason) === 'ready' || PAUSED.test(wordsOf(reason)));
  return status !== 'True' || isOver || type === 'Warning' ? undefined : unmet(condition);
}

function read(condition: Condition): Health | undefined {
  const { type, status } = condition;
  const meaning = meaningOf(type);
  if (meaning !== 'failed') return meaning && (meaning === 'ready' ? readGood : readUnfinished)(condition);
  return status === 'True' ? failed(quote(condition), type === 'Stalled' ? { gaveUp: condition.raw } : {}) : undefined;
}

function readAll(conditions: Condition[], isOld: (raw: unknown) => boolean = () => false): Health[] {
  const summary = SUMMARIES.map((type) => conditions.find((each) => each.type === type)).find(Boolean);
  const counting = conditions.filter(({ type }) => {
    return summary?.status !== 'True' || type === summary.type || ESSENTIAL.test(type) || FAULT_OR_PROGRESS.test(type);
  });
  const ranked = summary ? [summary, ...counting.filter((each) => each !== summary)] : counting;
  const current = ranked.filter(({ raw }) => !isOld(raw));
  const isOutdated = summary ? !current.includes(summary) : ranked.length > 0 && current.length === 0;
  return isOutdated ? [UNOBSERVED] : current.flatMap((condition) => read(condition) ?? []);
}

/** Gateway API reports for each parent, listener or ancestor. */
function parentsOf(object: KubeObject): unknown[] {
  return Object.entries(recordAt(object, 'status'))
    .filter(([field]) => /^(parents|listeners|ancestors|ingress)$/.test(field))
    .flatMap(([, parts]) => (isList(parts) ? parts.filter(isRecord) : []));
}

/** What each of the object's conditions says, the summary first. */
export function conditionSignals(object: KubeObject): Health[] {
  const readIn = (holder: unknown): Health[] => readAll(conditionsIn(holder), (raw) => isBehind(object, raw));
  const parents = parentsOf(object).map(readIn);
  // An entry for a parent that the spec no longer names is never brought up to date.
  const current = parents.filter((signals) => signals[0] !== UNOBSERVED);
  // Cluster API keeps the conditions of its next version in a field with that version's name.
  const versions = Object.entries(recordAt(object, 'status')).filter(([field]) => /^v\d+(alpha|beta)\d+$/.test(field));
  const own = [object.status, ...versions.map(([, holder]) => holder)].map(readIn);
  return [...own, ...(current.length > 0 ? current : parents)].flat();
}

/** These are copies, so a generation in them is that of another object. */
export function partConditionSignals({ status }: Part): Health[] {
  return readAll(conditionsIn(status));
}

/** A fallback that takes a false condition such as `Scheduled` for a step still to come. */
export function weakConditionSignals({ status: holder }: Part): Health[] {
  return conditionsIn(holder).flatMap((condition) => {
    const { type, status, reason } = condition;
    const words = wordsOf(type);
    if (status !== 'False' || !/(ed|able)$/.test(words) || meaningOf(type) || PAUSED.test(words)) return [];
    return soundsBad(reason) ? unmet(condition) : { ...progressing(quote(condition)), tentative: true };
  });
}

/** True for conditions that are there, or about to be, unless they are all of faults that the object does not have. */
export function awaitsVerdict(object: KubeObject): boolean {
  return [object.status, ...parentsOf(object)].some((holder) => {
    const conditions = conditionsIn(holder);
    const reportsOnlyFaults = conditions.length > 0 && conditions.every(({ type }) => soundsBad(type));
    return isList(at(holder, 'conditions')) && !reportsOnlyFaults;
  });
}

export function hasSummary({ status }: KubeObject): boolean {
  return conditionsIn(status).some(({ type }) => SUMMARIES.includes(type));
}

/** True when the status says which generation it is about. */
export function namesGeneration(object: KubeObject): boolean {
  const conditions = [object.status, ...parentsOf(object)].flatMap(conditionsIn);
  return [object.status, ...conditions.map(({ raw }) => raw)].some((each) => observedGenerationIn(each) !== undefined);
}
