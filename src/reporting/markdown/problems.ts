import type { Notice } from '../../model/events.js';
import { formatSource, type Source } from '../../model/manifest.js';
import type { Diagnosis, ObjectReport, RollbackReport } from '../../model/report.js';
import type { Result } from '../../model/result.js';
import { isPreview } from '../../model/settings.js';
import { counted } from '../../model/text.js';
import { ACTIONS, hasProblem, isLeftOut, labelOf, worthShowing } from '../objects.js';
import { plainLinesOf, remarkOf, rollbackItemsOf, rollbackTitleOf, titleOf, type ObjectGroup } from '../problems.js';
import { clip, firstOf, linesOf } from '../text.js';
import { alert, bullet, code, details, fence, fitting, htmlCode, prose } from './syntax.js';

export interface ProblemStyle {
  icon: string;
  /** Pod logs are for those who may read the run, which is not everyone who is mailed a comment. */
  withLogs: boolean;
  linkTo: (source: Source) => string | undefined;
}

const MOST_NAMED = 10;
/** Size limits: for one line; for a message, its events or its hints; and for one container's log. */
const ROOM = { line: 900, text: 3000, log: 40_000 };

function placeLink(source: Source, { linkTo }: ProblemStyle): string {
  const url = linkTo(source);
  return url ? `[${code(formatSource(source))}](${url})` : code(formatSource(source));
}

function textFence(texts: readonly string[], room = ROOM.text): string {
  const lines = texts.flatMap(linesOf).map((line) => clip(line, ROOM.line));
  return fence(fitting(lines, room, String, String));
}

/** A message of several lines may depend on its layout, as a parser's or Helm's does. */
function messageBlocks(message: string): string[] {
  const [first = '', ...rest] = linesOf(message.trim());
  return [prose(first), ...(rest.length > 0 ? [textFence(rest)] : [])].filter(Boolean);
}

export function errorBlock({ message, source }: Notice, style: ProblemStyle): string {
  const [cause = '', ...rest] = messageBlocks(message);
  return [alert('CAUTION', [cause + (source ? ` (${placeLink(source, style)})` : '')]), ...rest].join('\n\n');
}

export function problemBlock(group: ObjectGroup, style: ProblemStyle): string {
  const [first] = group;
  const at = ({ source }: ObjectReport): string => (source ? ` at ${placeLink(source, style)}` : '');
  const members = firstOf(group, MOST_NAMED, (object) => code(labelOf(object)) + at(object), String);
  return [
    `${style.icon} **${titleOf(group, code)}**${group.length > 1 ? '' : at(first)}`,
    ...messageBlocks(first.message),
    ...(group.length > 1 ? [members.map(bullet).join('\n')] : []),
    ...(first.diagnosis ? evidenceBlocks(first.diagnosis, style) : []),
  ].join('\n\n');
}

function evidenceBlocks({ events, logs, hints }: Diagnosis, { withLogs }: ProblemStyle): string[] {
  const logBlocks = (withLogs ? logs : []).slice(0, MOST_NAMED).map((log) => {
    const summary = `Log of container ${htmlCode(log.container)} in pod ${htmlCode(log.pod)}`;
    return details(summary, textFence(plainLinesOf(log), ROOM.log), true);
  });
  return [
    events.length > 0 ? details('Events', textFence(events), withLogs) : '',
    ...logBlocks,
    hints.length > 0 ? details('What to do next', textFence(hints), true) : '',
    logs.length > 0 && !withLogs ? "The container's last log lines are in the run's summary." : '',
  ].filter(Boolean);
}

export function unfinishedItem(group: ObjectGroup): string {
  const names = firstOf(group, 3, (object) => code(labelOf(object)), String).join(', ');
  return `${titleOf(group, code)}${group.length > 1 ? ` (${names})` : ''}: ${prose(group[0].message)}`;
}

export function rollbackBlock(rollback: RollbackReport, room: number): string {
  const items = [
    ...(rollback.error ? [prose(rollback.error)] : []),
    ...rollback.objects.filter(hasProblem).map((object) => `${titleOf([object], code)}: ${prose(object.message)}`),
    ...rollbackItemsOf(rollback, { name: code, message: prose }),
  ];
  const list = fitting(items, room, bullet, bullet).join('\n');
  return `${rollback.succeeded ? '↩️' : '❌'} **${rollbackTitleOf(rollback)}**\n\n${list}`.trim();
}

const MOST_RISKS = 20;

/** The warning that opens a plan which deletes or replaces, and the objects that it names if it names them all. */
export function risksOf(result: Result, room: number): { block: string; named: ReadonlySet<ObjectReport> } {
  const risks = isPreview(result.command) ? worthShowing(result.objects).filter(isRisk) : [];
  const render = (risk: ObjectReport): string => bullet(describe(risk, result.warnings));
  const items = fitting(risks.slice(0, MOST_RISKS), room, render, () => '').filter(Boolean);
  const unnamed = risks.length - items.length;
  const deleted = risks.filter(({ action }) => action === 'delete').length;
  const effects = [
    deleted > 0 && `deletes ${counted(deleted, 'object')}`,
    risks.length > deleted && `replaces ${counted(risks.length - deleted, 'object')}`,
  ];
  const title = `**This ${effects.filter(Boolean).join(' and ')}.**`;
  const block = alert('WARNING', [title, ...items, ...(unnamed > 0 ? [`- … and ${unnamed} more, below`] : [])]);
  return { block: risks.length > 0 ? block : '', named: new Set(unnamed > 0 ? [] : risks) };
}

/** Each run of a hook takes the place of the last, so that is no risk. */
function isRisk(object: ObjectReport): boolean {
  return (object.action === 'delete' || object.action === 'replace') && !object.hook && !isLeftOut(object);
}

function describe(object: ObjectReport, warnings: readonly string[]): string {
  const forcing = object.diff.filter(({ forcesReplacement }) => forcesReplacement);
  const fields = firstOf(forcing, 3, ({ path }) => code(path), String).join(', ');
  const reason = prose(remarkOf(object, warnings)) || (fields && `${fields} cannot change in place`);
  return `${ACTIONS[object.action].verb} ${code(labelOf(object))}${reason && `: ${reason}`}`;
}
