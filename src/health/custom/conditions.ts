// Which conditions of a list count, and what they say together.
import { textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { progressing, UNOBSERVED, type Health } from '../health.js';
import { conditionsIn, isBehind, timeOf, type Condition } from '../status.js';
import { ESSENTIAL, isAdvisory, quote, readCondition, SUMMARIES, unmet } from './condition.js';
import type { Part } from './parts.js';
import { isUnderWay } from './runs.js';
import { isSideIssue, meaningOf, PAUSED, soundsBad, wordsOf } from './vocabulary.js';

/** A fault or a change of the whole, which counts even when the summary is true. */
const FAULT_OR_PROGRESS =
  /^(Stalled|Degraded|Failed|Failure|Error|NotReady|Reconciling|Progressing|Issuing|Scaling(Up|Down)?|RollingOut|Restarting|Deleting|Terminating)$|^Invalid|Reconcile|Terminal|Up(dat|grad)(ing|eInProgress)$/;
/** The fault of one part. Beside a summary that is true it holds the object, and does not fail it. */
const FAULT_OF_A_PART = /(Error|Errored|Failed|Failure|Failing|Degraded|Unhealthy)$/;

/** Some operators only ever add conditions, so that those of the first steps stay true. */
const FIRST_STEP = /(Creating|Created|Initializing|Provisioning|Installing|Starting|Pending|Queued)$/;
const LAST_STEP = /^(Running|Successful|(Reconcile)?Completed?)$/;

function readBesideTrueSummary(condition: Condition): Health | undefined {
  const { type, status } = condition;
  if (ESSENTIAL.test(type) || FAULT_OR_PROGRESS.test(type)) return readCondition(condition);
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

  const hasPhase = Boolean(textAt(holder, 'phase') ?? textAt(holder, 'state'));
  const readOther = (condition: Condition): Health | undefined => {
    const { type, status } = condition;
    if ((summary ?? hasPhase) && isSideIssue(object.kind, type)) return undefined;
    if (summary?.status === 'True') return readBesideTrueSummary(condition);
    // A step that failed earlier may be tried again, and only the summary would say so.
    if (summary && !meaningOf(type)) return undefined;
    const hasOnlyBegun = status === 'True' && type !== 'Running' && isUnderWay(object, type);
    return hasOnlyBegun ? progressing(quote(condition)) : readCondition(condition);
  };
  const others = conditions.filter((each) => each !== summary && !isOld(each.raw));
  return [summary && readCondition(summary), ...others.map(readOther)].filter((health) => health !== undefined);
}

/** What the conditions in `holder` say, where they name generations of the object itself. */
export function ownConditionSignals(object: KubeObject, holder: unknown): Health[] {
  return readAll(object, holder, (raw) => isBehind(object, raw));
}

/** The failures that the conditions of a run state about the whole of it, and not about a step. */
export function outcomeSignals({ status }: KubeObject): Health[] {
  return conditionsIn(status)
    .filter(({ type }) => ESSENTIAL.test(type) || /^(Failed|Failure|Error|Stalled|Succeeded|Completed?)$/.test(type))
    .flatMap((condition) => readCondition(condition) ?? [])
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
