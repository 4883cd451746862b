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

function anyOf(words: string): RegExp {
  return new RegExp(`\\b(${words.trim().split(/\s+/).join('|').replaceAll('_', ' ')})\\b`);
}

const BAD = anyOf(`
  fail(ed|ure|ures|ing|s)? err(or|ors|ored)? exception fatal degraded unhealthy invalid stalled broken rejected denied
  aborted cancell?ed crash(ed|ing)? timeout timed_out exceeded expired lost red down conflict(ed)? forbidden
  unauthorized unrecoverable unschedulable misconfigured unsupported unreachable terminal back_off critical
  blocked orphan(ed)? mismatch
`);

const UNFINISHED = anyOf(`
  not un(available|ready|known|bound|synced|initialized|deployed|resolved) inactive offline incomplete out_of_sync
  outdated missing pending waiting progress ^new$ queued requested partial(ly)? init setup yellow needs? stopped
  warn$ ^warning$ non_?compliant
`);

const GOOD = anyOf(`
  ready running active available healthy ok green up online succeeded success(ful(ly)?)? completed? done finished
  bound established synced synchronized deployed installed created provisioned applied reconciled accepted programmed
  admitted approved valid current stable normal operational connected enabled up_to_date resolved configured
  registered published promoted initialized issued serving working live attached compliant
`);

/** Words that end in "ing" and do not mean that work is under way. */
const NOT_AN_ACTIVITY = /\b(running|serving|working|warning|monitoring|logging|binding|routing|mapping|string)\b/g;

/** The manifest or an operator has paused the object, so a wait would never end. */
export const PAUSED = anyOf('paused suspended hibernat(ed|ion) disabled');

export function isBad(words: string): boolean {
  return BAD.test(words) && !/^no\b/.test(words);
}

export function isGood(words: string): boolean {
  return GOOD.test(words);
}

export function isUnderWay(words: string): boolean {
  return UNFINISHED.test(words) || /\w{3}ing\b/.test(words.replace(NOT_AN_ACTIVITY, ''));
}

/** What a phase or a reason says, or undefined when none of its words is known. */
export function meaningOf(name: string): Meaning | undefined {
  const words = wordsOf(name);
  if (isBad(words)) return 'failed';
  if (isUnderWay(words)) return 'progressing';
  return isGood(words) ? 'ready' : undefined;
}
