// What the words in a phase, a reason or the type of a condition say about health.
import type { Health } from '../health.js';

type Meaning = Exclude<Health['state'], 'unknown'>;

/** `ErrRegisterACMEAccount` and `UPDATE_FAILED` as lower-case words with spaces between. */
export function wordsOf(name: string): string {
  return name
    .slice(0, 200)
    .replace(/([a-z\d])(?=[A-Z])|([A-Z])(?=[A-Z][a-z])/g, '$& ')
    .replace(/[^A-Za-z\d]+/g, ' ')
    .trim()
    .toLowerCase();
}

/** Matches whole words. In `words`, each is a pattern, and `_` stands for a space. */
export function anyOf(words: string): RegExp {
  return new RegExp(`\\b(${words.trim().split(/\s+/).join('|').replaceAll('_', ' ')})\\b`);
}

/** The controller says that something that it tried has failed, or that the spec is wrong. */
const FAILURE = anyOf(`
  fail(ed|ure|ures|ing|s)? err(or|ors|ored)? exception fatal invalid stalled broken rejected denied aborted cancell?ed
  crash(ed|ing)? crashloop(backoff)? image_pull_back_off oom_killed timed_out (deadline|backoff_limit|retries)_exceeded
  forbidden unauthorized unrecoverable misconfigured unsupported terminal unsuccessful \\w+failed timedout rejection
  malformed illegal declined panic corrupt(ed)?
`);

/** Beside a word of failure, these say that the controller is working on it, or that a node may yet come. */
const RECOVERY = anyOf(`
  fail(ed|ing)?_(over|back) retry(ing)? retr[iy]able recover(ing|able) (error|failure|crash)_recovery transient
  temporar(y|ily) in_progress pending a?waiting unschedulable scheduling
`);
/** What failed is the object of an activity in `DeletingFailedPods` and `RestartingAfterError`, not in `ScalingUpFailed`. */
const ACTS_ON_FAILURE =
  /^\w+ing ((\w+ )?(from|after|on|for) |(\w+ )?(failed|crashed|invalid|broken) (?!to\b|with\b|due\b)\w)/;

/** Many objects are in one of these states on their way up, so they mean no more than "not yet". */
const SOUNDS_BAD = anyOf(`
  degraded unhealthy timeout exceeded expired lost red down conflict(s|ed)? unreachable back_?off critical blocked
  orphan(ed)? mismatch unable cannot rolled_back rollback terminated killed evicted disconnected fault(ed|y)? stuck
  bad wrong dead abnormal impaired inconsistent in\\w+[ai]ble invalidated revoked exhausted overloaded throttled
  stale drift(ed)? outage disrupted interrupted preempted abandoned duplicate collision violat(ed|ions?) problems?
  refused pressure alarm nok split_brain already_exists
`);

const UNFINISHED = anyOf(`
  not not(ready|found) un(ready|known|bound|met|\\w+able|\\w+ed) insufficient inactive offline incomplete indeterminate
  ^no_(\\w+_)*(match(ed|ing)|found|leader|primary|quorum) (action|approval)_required requires_approval
  out_?of_?(sync|date) outdated missing pending a?wait(ing)? (in)?progress in_?(flight|queue) ^new$ (re)?queued?
  ^retry$ deferred delayed postponed on_hold ^sealed$ amber orange requested submitted partial(ly)? init setup yellow
  needs? stopped shutdown halted warn$ ^warning$ non_?compliant failover switchover
  ^(scale_(up|down|in|out)|bootstrap|creation|initiali[sz]ation|upgrade|rollout|restart|recovery|migration|deletion)$
  ^(initial|initiated|prepare|create|provision|install|deploy|update|reconcile|reconfigure|rebuild|resync|reboot)$
  ^((under_)?maintenance|cleanup|teardown|deleted|destroyed)$
`);

/** Work that a healthy object never stops doing. */
const STEADY = `
  running serving working passing listening streaming watching leading following replicating mirroring enforcing
  accepting forwarding operating functioning managing scraping polling consuming advertising continuous_\\w+ing
`;

const GOOD = anyOf(`
  ready active available healthy ok green up online succeeded success(ful(ly)?)? completed? done finished
  bound established synced synchronized deployed installed created provisioned applied reconciled accepted programmed
  admitted approved valid current stable normal operational connected enabled up_to_date resolved configured
  registered published promoted initialized issued live attached compliant passed passing ^exists$
  provided discoverable converged validated verified enforced satisfied succeed in_(sync|service) ${STEADY}
`);

/** Phrases that hold a bad word, and say that all is well or that a transition is over. */
const HARMLESS = new RegExp(
  anyOf(`
    (no|not|without|zero)_(\\w+_){0,2}(errors?|fail(ed|ing|ures?)|degraded|stalled|conflict(s|ed)?|blocked|expired)
    (no|not)_(\\w+_)?(pressure|problems?|faults?|violations?|drift(ed)?|stale|paused|suspended|needed|required)
    un(changed|modified|locked|blocked|sealed|paused|suspended|fenced|packed|used|limited|restricted|managed)
    (error|failure)s?_(free|resolved|cleared) fail_safe failed_over ^recovered.* scaled_(down|up|in|out|to_zero)
  `),
  'g',
);

/** Words that end in "ing" and do not mean that work is under way. */
const NOT_AN_ACTIVITY = new RegExp(
  anyOf(`${STEADY} warning monitoring logging binding routing mapping string nothing existing sleeping`),
  'g',
);
/** In `ScalingLimited` the activity is only the subject. In `ScalingStarted` it goes on. */
const SUBJECT_IS_ACTIVITY = /ing (?!(start|initiat|trigger|schedul|delay|deferr|requir)ed)\w+ed$/;

/** The last word decides in `ScaleDownComplete` and `FailureDomainsReady`, unless another takes it back. */
const ENDS_WELL = anyOf(
  '(ready|available|healthy|active|configured|enabled|resolved|completed?|succeeded|successful|done|finished)$',
);
const TAKES_IT_BACK = anyOf(`
  not no non zero few insufficient partial(ly)? but for to until a?waiting pending needs? degraded unhealthy failed
  err ^error_\\w+ing rollback rolling_back (becom|gett|check|mak|creat|delet|remov|start|updat|upgrad|restart)ing_(\\w+_)?(ready|available|healthy|active)
`);

/** The manifest or an operator has paused the object, so a wait would never end. */
export const PAUSED = anyOf('paused suspended hibernat(ed|ion) disabled sleeping');

/** Said of a feature or a component that nobody has asked for. */
export const SWITCHED_OFF = anyOf(
  'disabled skipped removed unmanaged not_(enabled|required|requested|applicable|needed)',
);

/** What an operator reports on beside the object itself, and what may be amiss while the object works. */
const SIDE_ISSUE = anyOf('backups?  snapshots? licen[sc]e telemetry metrics monitoring alerts? tests? verification');

/** A backup is a side issue for a database, and not for the kind `Backup`. */
export function isSideIssue(kind: string, name: string): boolean {
  const [, issue] = SIDE_ISSUE.exec(wordsOf(name)) ?? [];
  return issue !== undefined && !wordsOf(kind).includes(issue.replace(/s$/, ''));
}

/** The words, with `ok` in place of those that only look bad or unfinished. */
function plainWordsOf(name: string): string {
  const words = wordsOf(name).replace(HARMLESS, 'ok');
  return ENDS_WELL.test(words) && !TAKES_IT_BACK.test(words) ? 'ok' : words;
}

export function soundsBad(name: string): boolean {
  const words = plainWordsOf(name);
  return FAILURE.test(words) || SOUNDS_BAD.test(words);
}

export function isActivity(name: string): boolean {
  const words = plainWordsOf(name);
  return /\w{3}ing\b/.test(words.replace(NOT_AN_ACTIVITY, '')) && !SUBJECT_IS_ACTIVITY.test(words);
}

/** Undefined when none of its words is known. */
export function meaningOf(name: string): Meaning | undefined {
  const words = plainWordsOf(name);
  if (FAILURE.test(words)) return RECOVERY.test(words) || ACTS_ON_FAILURE.test(words) ? 'progressing' : 'failed';
  if (SOUNDS_BAD.test(words) || UNFINISHED.test(words) || isActivity(name)) return 'progressing';
  if (!GOOD.test(words)) return undefined;
  return /^(no|zero) /.test(words) ? 'progressing' : 'ready';
}
