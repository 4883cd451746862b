// What single fields suggest where a status gives no verdict. They may be out of date, so they fail nothing.
import type { JsonRecord } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { progressing, sentence, type Health } from '../health.js';
import { errorTextIn } from './phases.js';
import { anyOf, isSideIssue, meaningOf, soundsBad, wordsOf } from './vocabulary.js';

const STEP_DONE = anyOf(`
  (ready|reconciled|created|valid|provisioned|initialized|installed|deployed|connected|bound|completed?|finished|done)$
`);
const STEP_UNDER_WAY = anyOf(`
  in_progress$ pending$ ^no_matching ^(is_)?(reconcil|progress|provision|initializ|creat|deploy|updat|upgrad)ing$
`);
const ANY_ERROR = /\b(err|errors?|failures?)( message| msg| reason| details)?$/;
/** Only the start of a message is sure to be about the object itself. */
const BAD_NEWS = /^(error|failed|unable|cannot|could not|invalid|waiting|pending)\b/i;

function isHint(words: string, value: unknown): boolean {
  if (value === false) return STEP_DONE.test(words);
  if (value === true) return soundsBad(words) || STEP_UNDER_WAY.test(words);
  if (typeof value !== 'string') return false;
  if (words === 'reason') return /\bwarning\b/i.test(value) || (meaningOf(value) ?? 'ready') !== 'ready';
  return /^(status )?(message|msg)$/.test(words) && BAD_NEWS.test(value);
}

export function hintSignals({ kind }: KubeObject, status: JsonRecord): Health[] {
  return Object.entries(status).flatMap(([field, value]) => {
    if (isSideIssue(kind, field)) return [];
    const words = wordsOf(field);
    const error = ANY_ERROR.test(words) ? errorTextIn(value) : undefined;
    return error || isHint(words, value)
      ? progressing(sentence(`Its ${field} field says`, error ?? String(value)))
      : [];
  });
}
