// What one condition says, by its type, its status and its reason.
import { textAt } from '../../model/json.js';
import { failed, progressing, ready, sentence, type Health } from '../health.js';
import { NOT_SET, type Condition } from '../status.js';
import { anyOf, isActivity, meaningOf, PAUSED, soundsBad, SWITCHED_OFF, wordsOf } from './vocabulary.js';

/** Types that sum up the others, in order of rank. */
export const SUMMARIES = ['Ready', 'Succeeded', 'Available', 'Healthy'];
/** Types that count even when the summary is true, as the summary may be about an earlier spec. */
export const ESSENTIAL =
  /^(Ready|Available|Healthy|Synced|Reconciled|Accepted|Programmed|ResolvedRefs|Installed|Valid|Applied|Deployed|RolloutComplete)$|UpToDate$/;
/** False when the feature is off, or when there is nothing newer. */
const OPTIONAL = /Enabled$|(Update|Upgrade|Version)s?Available$/;

/** These overrule a summary that is true. `Reconciling` does not, as some operators never change that reason. */
const NOT_YET_REASON =
  /^(Progressing|Pending|Creating|Provisioning|Initializing|Starting|Degraded|(Reconcile)?(Failed|Error))$/;
const WAITS_FOR_SOMETHING = anyOf(
  'a?waiting pending in_progress not_(found|ready|available) unavailable missing insufficient',
);

export function quote({ type, status, reason, message }: Condition): string {
  return sentence(`Its condition ${type} is ${status}${reason && reason !== type ? ` (${reason})` : ''}`, message);
}

/** An unmet condition is a failure if its reason names one, unless the controller says that it is trying again. */
export function unmet(condition: Condition): Health {
  const isFault = condition.status !== 'Unknown' && meaningOf(condition.reason) === 'failed';
  const isRetried = /\b(retrying|will (be )?retr(y|ied))\b/i.test(condition.message);
  return (isFault && !isRetried ? failed : progressing)(quote(condition));
}

/** Knative gives a severity to the conditions that have no bearing on readiness. */
export function isAdvisory({ raw }: Condition): boolean {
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
  return isUnmet ? unmet(condition) : undefined;
}

/** A condition with no status holds by being there, as in Argo CD's `SyncError`. It may also be an old one. */
function readByPresence(condition: Condition): Health | undefined {
  const meaning = meaningOf(condition.type);
  if (meaning === 'failed') return progressing(sentence(`It has the condition ${condition.type}`, condition.message));
  return meaning === 'ready' ? ready() : undefined;
}

export function readCondition(condition: Condition): Health | undefined {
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
