import type { Source } from '../../model/manifest.js';
import type { ObjectReport } from '../../model/report.js';
import { isChange, isSuccess, type Result } from '../../model/result.js';
import { isPreview } from '../../model/settings.js';
import { counted } from '../../model/words.js';
import { isOnCourse, worthShowing } from '../objects.js';
import { problemsOf, remarkOf, severityOf, unfinishedOf, type ObjectGroup } from '../problems.js';
import { caveatsOf, verdictOf } from '../verdict.js';
import { changesOf, type Changes } from './changes.js';
import { errorBlock, problemBlock, rollbackBlock, unfinishedItem, type ProblemStyle } from './problems.js';
import { risksOf } from './risks.js';
import { statusBlocks } from './status.js';
import { alert, bullet, code, details, fitting, prose, sizeOf } from './syntax.js';

/** What differs between the comment and the job summary. */
export interface ReportOptions {
  /** In bytes. */
  limit: number;
  withLogs: boolean;
  /** Markdown that names where to find what was cut. */
  rest: string;
  /** Markdown for the last line, such as the commit and the run. */
  credits: (string | false | undefined)[];
  linkTo: (source: Source) => string | undefined;
}

const ICONS = { succeeded: '✅', failed: '❌', 'timed-out': '⏱️', cancelled: '🚫', 'rolled-back': '↩️' };
const MOST_OPEN_ITEMS = 5;
/** Bytes kept for the note on what was cut, and for the lines that count what a list left out. */
const SPARE = 500;

/** The verdict, then the risks and problems, then the diffs, which get the room that is left. */
export async function renderReport(result: Result, page: ReportOptions): Promise<string> {
  const footer = footerOf(result, page);
  const blocks: string[] = [];
  let room = page.limit - sizeOf(footer) - sizeOf(page.rest) - SPARE;
  const add = (...more: string[]): void => {
    for (const block of more) {
      if (block === '' || sizeOf(block) > room) continue;
      blocks.push(block);
      room -= sizeOf(block);
    }
  };
  const style: ProblemStyle = { ...page, icon: severityOf(result) === 'error' ? '❌' : '⚠️' };
  const risks = risksOf(result, room / 4);
  const caveats = caveatBlock(result);
  const hasFailed = result.result !== 'succeeded';
  const render = (group: ObjectGroup): string => problemBlock(group, style);

  add(headingOf(result), result.error ? errorBlock(result.error, style) : '', risks.block, hasFailed ? '' : caveats);
  add(...fitting(problemsOf(result.objects), room * 0.7, render, (more) => `${more}, in ${page.rest}.`));
  add(result.rollback ? rollbackBlock(result.rollback, room / 4) : '', hasFailed ? caveats : '');
  add(listBlock(`⚠️ <b>${counted(result.warnings.length, 'warning')}</b>`, result.warnings, room / 4, prose));
  add(listBlock('⏭️ <b>Not done</b>', unfinishedOf(result.objects), room / 4, unfinishedItem));
  if (result.command === 'status') add(...statusBlocks(result, room / 3));

  // A deletion that the risks have named has nothing more to show.
  const shown = worthShowing(result.objects, hasFailed && !isPreview(result.command)).filter(
    (object) => !risks.named.has(object) || object.diff.length > 0,
  );
  const isExplained = (object: ObjectReport): boolean =>
    risks.named.has(object) || result.command === 'status' || !isOnCourse(object);
  if (result.command === 'status' && shown.length > 0) add('**Drift: what a deploy would do**');
  const changes = await changesOf(shown, room, {
    isDone: ({ status }) => result.command !== 'status' && isSuccess(status),
    remarkOf: (object) => (isExplained(object) ? '' : remarkOf(object, result.warnings)),
  });
  return `${[...blocks, ...changes.blocks, cutNote(changes, page), footer].filter(Boolean).join('\n\n')}\n`;
}

function headingOf(result: Result): string {
  const { namespace, name } = result.inventory;
  const isProposal = isPreview(result.command) && result.result === 'succeeded' && result.objects.some(isChange);
  const subject = name ? code(`${namespace}/${name}`) : 'kapply';
  return `### ${isProposal ? '📋' : ICONS[result.result]} ${subject} · ${verdictOf(result)}`;
}

function caveatBlock(result: Result): string {
  const paragraphs = caveatsOf(result).flatMap(({ title, text }) => ['', `**${title}.** ${text}`]);
  const kind = result.newInventory && !result.ephemeral ? 'IMPORTANT' : 'NOTE';
  return paragraphs.length > 0 ? alert(kind, paragraphs.slice(1)) : '';
}

function listBlock<Item>(title: string, items: readonly Item[], room: number, render: (item: Item) => string): string {
  const list = fitting(items, room, (item) => bullet(render(item)), bullet).join('\n');
  return list && details(title, list, items.length <= MOST_OPEN_ITEMS);
}

function cutNote({ cut }: Changes, { rest }: ReportOptions): string {
  if (!cut) return '';
  return `✂️ ${cut === 'diffs' ? 'Some diffs were' : 'The diffs and some names were'} cut to fit. The rest is in ${rest}.`;
}

function footerOf({ command, planId }: Result, { credits }: ReportOptions): string {
  const parts = [`kapply ${command}`, planId && command !== 'status' && `plan ID ${code(planId)}`, ...credits];
  return `<sub>${parts.filter(Boolean).join(' · ')}</sub>`;
}
