import { formatDuration } from '../../model/duration.js';
import type { Notice } from '../../model/events.js';
import { formatSource } from '../../model/manifest.js';
import type { ObjectReport, RollbackReport } from '../../model/report.js';
import type { Result } from '../../model/result.js';
import { isPreview } from '../../model/settings.js';
import { counted } from '../../model/words.js';
import { entryLines } from '../diff/values.js';
import { hasProblem } from '../objects.js';
import { MOST_WARNINGS, problemsOf, severityOf, unfinishedOf } from '../problems.js';
import { rollbackItemsOf, rollbackTitleOf } from '../rollback.js';
import { firstOf } from '../text.js';
import { verdictOf } from '../verdict.js';
import { problemFromObjects, unfinishedLines } from './problems.js';
import { BLANK, indented, type Problem, type Line, type Screen } from './screen.js';

const MOST_BLOCKS = 200;
const MOST_LISTED = 20;

export function problemFromNotice({ message, source }: Notice, severity: Problem['severity']): Problem {
  return { severity, message, source, details: source && [{ text: `  in ${formatSource(source)}` }] };
}

export function printProblems(screen: Screen, objects: readonly ObjectReport[], severity: Problem['severity']): void {
  const problems = problemsOf(objects);
  for (const group of problems.slice(0, MOST_BLOCKS)) {
    screen.print([BLANK]);
    screen.report(problemFromObjects(group, severity));
  }
  printRest(screen, problems.length - MOST_BLOCKS, 'more problem');
}

/** Ends the log. `unprinted` are the objects whose problems have not been printed yet. */
export function printClosing(
  screen: Screen,
  result: Result,
  unprinted: readonly ObjectReport[],
  elapsed: number,
): void {
  const severity = severityOf(result);
  const paragraph = (lines: readonly Line[]): void => screen.print(lines.length > 0 ? [BLANK, ...lines] : []);
  printRest(screen, result.warnings.length - MOST_WARNINGS, 'more warning');
  if (result.error) {
    if (result.server) screen.print([BLANK]);
    screen.report(problemFromNotice(result.error, severity));
  }
  printProblems(screen, unprinted, severity);
  paragraph(firstOf(unfinishedOf(result.objects), MOST_LISTED, unfinishedLines, (text) => [{ text }]).flat());
  if (result.rollback) printRollback(screen, result.rollback);
  const values = Object.keys(result.values).length > 0 ? [...entryLines('Values', result.values)] : [];
  paragraph(values.map((text) => ({ text })));

  // A bad input's one message says it all.
  if (!result.server && result.error) return;
  const verdict = `${verdictOf(result)} (${formatDuration(elapsed)})`;
  const isExplained = severity === 'warning' || result.error !== undefined || result.objects.some(hasProblem);
  screen.print([BLANK]);
  if (isExplained) screen.print([{ text: verdict, tone: severity === 'error' ? 'bad' : 'good' }]);
  else screen.report({ severity, message: verdict });
  if (isPreview(result.command)) screen.print(planIdLines(result));
}

export function planIdLines({ planId }: Result): Line[] {
  return planId ? [{ text: `Plan ID: ${planId}`, tone: 'dim' }] : [];
}

function printRest(screen: Screen, count: number, noun: string): void {
  if (count > 0) screen.print([BLANK, { text: `The result file has ${counted(count, noun)}.`, tone: 'yellow' }]);
}

function printRollback(screen: Screen, rollback: RollbackReport): void {
  const items = rollbackItemsOf(rollback, { name: String, message: String });
  screen.print([
    BLANK,
    { text: rollbackTitleOf(rollback), tone: rollback.succeeded ? 'bold' : 'bad' },
    ...items.flatMap((item) => indented(item, '  ')),
  ]);
  if (rollback.error) screen.report({ severity: 'error', message: rollback.error });
  printProblems(screen, rollback.objects, 'error');
}
