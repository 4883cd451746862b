import { textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { failed, progressing, ready, sentence, UNOBSERVED, type Health } from '../health.js';
import { conditionsIn, isBehind, NOT_SET, timeOf, type Condition } from '../status.js';
import type { Part } from './parts.js';
import { isUnderWay } from './runs.js';
import { anyOf, isActivity, isSideIssue, meaningOf, PAUSED, soundsBad, SWITCHED_OFF, wordsOf } from './vocabulary.js';

/** Types that sum up the others, in order of rank. */
export const SUMMARIES = ['Ready', 'Succeeded', 'Available', 'Healthy'];
/** Types that count even when the summary is true, as the summary may be about an earlier spec. */
const ESSENTIAL =
  /^(Ready|Available|Healthy|Synced|Reconciled|Accepted|Programmed|ResolvedRefs|Installed|Valid|Applied|Deployed|RolloutComplete)$|UpToDate$/;
const FAULT_OR_PROGRESS =
  /^(Stalled|Degraded|Failed|Failure|Error|NotReady|Reconciling|Progressing|Issuing|Scaling(Up|Down)?|RollingOut|Restarting|Deleting|Terminating)$|^Invalid|Reconcile|Terminal|Up(dat|grad)(ing|eInProgress)$/;
/** The fault of one part. Beside a summary that is true it holds the object, and does not fail it. */
const FAULT_OF_A_PART = /(Error|Errored|Failed|Failure|Failing|Degraded|Unhealthy)$/;
/** False when the feature is off, or when there is nothing newer. */
const OPTIONAL = /Enabled$|(Update|Upgrade|Version)s?Available$/;

/** Some operators only ever add conditions, so that those of the first steps stay true. */
const FIRST_STEP = /(Creating|Created|Initializing|Provisioning|Installing|Starting|Pending|Queued)$/;
const LAST_STEP = /^(Running|Successful|(Reconcile)?Completed?)$/;

/** These overrule a summary that is true. `Reconciling` does not, as some operators never change that reason. */
const NOT_YET_REASON =
  /^(Progressing|Pending|Creating|Provisioning|Initializing|Starting|Degraded|(Reconcile)?(Failed|Error))$/;
const WAITS_FOR_SOMETHING = anyOf(
  'a?waiting pending in_progress not_(found|ready|available) unavailable missing insufficient',
);

function quote({ type, status, reason, message }: Condition): string {
  return sentence(`Its condition ${type} is ${status}${reason && reason !== type ? ` (${reason})` : ''}`, message);
}

/** An unmet condition is a failure if its reason names one, unless the controller says that it is trying again. */
function unmet(condition: Condition): Health {
  const isFault = condition.status !== 'Unknown' && meaningOf(condition.reason) === 'failed';
  const isRetried = /\b(retrying|will (be )?retr(y|ied))\b/i.test(condition.message);
  return (isFault && !isRetried ? failed : progressing)(quote(condition));
}

/** Knative gives a severity to the conditions that have no bearing on readiness. */
function isAdvisory({ raw }: Condition): boolean {
  return /^(Info|Warning)$/.test(textAt(raw, 'severity') ?? '');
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
  const isOptional = OPTIONAL.test(type) || SWITCHED_OFF.test(wordsOf(reason));
  return (isAdvisory(condition) || isOptional) && !ESSENTIAL.test(type) ? undefined : unmet(condition);
}

/** A condition that is true while something is amiss or under way, such as `Degraded` or `Reconciling`. */
function readUnfinished(condition: Condition): Health | undefined {
  const { type, status, reason } = condition;
  // As on a Deployment, Progressing may stay true after success, and turn false on failure.
  if (type === 'Progressing' && status !== 'True')
    return status === 'Unknown' || soundsBad(reason) ? unmet(condition) : undefined;
  const isOver = !soundsBad(type) && (meaningOf(reason) === 'ready' || PAUSED.test(wordsOf(reason)));
  return status !== 'True' || isOver || type.endsWith('Warning') ? undefined : unmet(condition);
}

/** Where the type does not tell which way is good, the reason may. */
function readByReason(condition: Condition): Health | undefined {
  const { status, reason } = condition;
  if (status === 'True' || isAdvisory(condition)) return undefined;
  const isBegun = status === 'Unknown' && isActivity(reason);
  const isUnmet = isBegun || meaningOf(reason) === 'failed' || WAITS_FOR_SOMETHING.test(wordsOf(reason));
  return isUnmet ? progressing(quote(condition)) : undefined;
}

/** A condition with no status holds by being there, as in Argo CD's `SyncError`. It may also be an old one. */
function readByPresence(condition: Condition): Health | undefined {
  const meaning = meaningOf(condition.type);
  if (meaning === 'failed') return progressing(sentence(`It has the condition ${condition.type}`, condition.message));
  return meaning === 'ready' ? ready() : undefined;
}

function read(condition: Condition): Health | undefined {
  const { type, status } = condition;
  const meaning = meaningOf(type);
  if (status === NOT_SET && !SUMMARIES.includes(type)) return readByPresence(condition);
  // A few operators put a phase where True or False belongs.
  const phase = status === 'Unknown' ? undefined : meaningOf(status);
  if (phase) return phase === 'ready' ? ready() : { state: phase, message: quote(condition) };
  if (meaning === undefined) return readByReason(condition);
  if (meaning !== 'failed') return (meaning === 'ready' ? readGood : readUnfinished)(condition);
  return status === 'True' ? failed(quote(condition), type === 'Stalled' ? { gaveUp: condition.raw } : {}) : undefined;
}

function readBesideTrueSummary(condition: Condition): Health | undefined {
  const { type, status } = condition;
  if (ESSENTIAL.test(type) || FAULT_OR_PROGRESS.test(type)) return read(condition);
  const isFault = status === 'True' && FAULT_OF_A_PART.test(type) && soundsBad(type) && !isAdvisory(condition);
  return isFault ? progressing(quote(condition)) : undefined;
}

function isSuperseded({ type, raw }: Condition, conditions: Condition[]): boolean {
  const isLaterStep = (other: Condition): boolean =>
    LAST_STEP.test(other.type) && other.status === 'True' && timeOf(other.raw) >= timeOf(raw);
  return FIRST_STEP.test(type) && conditions.some(isLaterStep);
}

function readAll(object: KubeObject, holder: unknown, isOld: (raw: unknown) => boolean = () => false): Health[] {
  const all = conditionsIn(holder);
  const conditions = all.filter((each) => !isSuperseded(each, all));
  const summary = SUMMARIES.map((type) => conditions.find((each) => each.type === type)).find(Boolean);
  const isOutdated = summary ? isOld(summary.raw) : conditions.length > 0 && conditions.every(({ raw }) => isOld(raw));
  if (isOutdated) return [UNOBSERVED];

  const readOther = (condition: Condition): Health | undefined => {
    const { type, status } = condition;
    if (summary?.status === 'True')
      return isSideIssue(object.kind, type) ? undefined : readBesideTrueSummary(condition);
    const hasOnlyBegun = status === 'True' && type !== 'Running' && isUnderWay(object, type);
    return hasOnlyBegun ? progressing(quote(condition)) : read(condition);
  };
  const others = conditions.filter((each) => each !== summary && !isOld(each.raw));
  return [summary && read(summary), ...others.map(readOther)].filter((health) => health !== undefined);
}

/** What the conditions in `holder` say, where they name generations of the object itself. */
export function ownConditionSignals(object: KubeObject, holder: unknown): Health[] {
  return readAll(object, holder, (raw) => isBehind(object, raw));
}

/** The failures that the conditions of a run state about the whole of it, and not about a step. */
export function outcomeSignals({ status }: KubeObject): Health[] {
  return conditionsIn(status)
    .filter(({ type }) => ESSENTIAL.test(type) || /^(Failed|Failure|Error|Stalled|Succeeded|Completed?)$/.test(type))
    .flatMap((condition) => read(condition) ?? [])
    .filter(({ state }) => state === 'failed');
}

/** These are copies, so a generation in them is that of another object. */
export function partConditionSignals(object: KubeObject, { status }: Part): Health[] {
  return readAll(object, status);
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
