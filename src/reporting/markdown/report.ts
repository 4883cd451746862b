import type { Source } from '../../model/manifest.js';
import type { ObjectReport } from '../../model/report.js';
import { isChange, type Result } from '../../model/result.js';
import { isPreview } from '../../model/settings.js';
import { counted } from '../../model/words.js';
import { ACTIONS, isBad, isRisk, labelOf, worthShowing } from '../objects.js';
import { problemsOf, remarkOf, severityOf, unfinishedOf } from '../problems.js';
import { firstOf } from '../text.js';
import { noticesOf, verdictOf } from '../verdict.js';
import { fitting, sizeOf } from './budget.js';
import { changesOf, type Changes } from './changes.js';
import { errorBlock, problemBlock, rollbackBlock, unfinishedItem, type ProblemStyle } from './problems.js';
import { statusBlocks } from './status.js';
import { alert, code, details, prose } from './syntax.js';

/** What differs between the comment and the job summary. */
export interface Page {
  /** In bytes. */
  limit: number;
  withLogs: boolean;
  /** Markdown that names where to find what was cut. */
  rest: string;
  /** Markdown for the last line, such as the commit and the run. */
  credits: string[];
  linkTo: (source: Source) => string | undefined;
}

const ICONS = { succeeded: '✅', failed: '❌', 'timed-out': '⏱️', cancelled: '🚫', 'rolled-back': '↩️' };
const MOST_RISKS = 20;
const MOST_OPEN_ITEMS = 5;
/** For the note on what was cut, and the lines that count what a list left out. */
const SPARE = 500;

/** The verdict, then the risks and problems, then the diffs, which get the room that is left. */
export async function renderReport(result: Result, page: Page): Promise<string> {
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
  const risks = result.command === 'status' ? [] : worthShowing(result.objects).filter(isRisk);

  add(headingOf(result), result.error ? errorBlock(result.error, style) : '');
  const riskItems = fitting(
    firstOf(risks, MOST_RISKS, (risk) => riskItem(risk, result), String),
    room / 4,
    String,
    String,
  );
  if (risks.length > 0 && isPreview(result.command)) add(riskBlock(risks, riskItems));
  const render = (alike: Parameters<typeof problemBlock>[0]): string => problemBlock(alike, style);
  add(...fitting(problemsOf(result.objects), room * 0.7, render, (more) => `${more} problems, in ${page.rest}.`));
  if (result.rollback) add(rollbackBlock(result.rollback, room / 4));
  const notices = noticesOf(result).flatMap(({ title, text }) => ['', `**${title}.** ${text}`]);
  if (notices.length > 0) add(alert(result.newInventory && !result.ephemeral ? 'IMPORTANT' : 'NOTE', notices.slice(1)));
  add(listBlock('⚠️', 'warning', result.warnings, room / 4, (warning) => `- ${prose(warning)}`));
  add(listBlock('⏭️', 'reason', unfinishedOf(result.objects), room / 4, unfinishedItem));
  if (result.command === 'status') add(...statusBlocks(result, room / 3));

  // A deletion that the list of risks has named has nothing more to show.
  const areRisksListed =
    isPreview(result.command) && riskItems.length === risks.length && !riskItems.at(-1)?.startsWith('…');
  const isListed = (object: ObjectReport): boolean => areRisksListed && isRisk(object);
  const shown = worthShowing(result.objects).filter((object) => !isListed(object) || object.diff.length > 0);
  const changes = await changesOf(shown, room, (object) =>
    isBad(object) || isListed(object) || object.status === 'cancelled' ? '' : remarkOf(object, result.warnings),
  );
  return `${[...blocks, ...changes.blocks, cutNote(changes, page), footer].filter(Boolean).join('\n\n')}\n`;
}

function headingOf(result: Result): string {
  const { namespace, name } = result.inventory;
  const isProposal = isPreview(result.command) && result.result === 'succeeded' && result.objects.some(isChange);
  const subject = name ? code(`${namespace}/${name}`) : 'kapply';
  return `### ${isProposal ? '📋' : ICONS[result.result]} ${subject} · ${verdictOf(result)}`;
}

function riskItem(object: ObjectReport, { warnings }: Result): string {
  const forcing = object.diff.filter(({ forcesReplacement }) => forcesReplacement);
  const fields = firstOf(forcing, 3, ({ path }) => code(path), String).join(', ');
  const reason = prose(remarkOf(object, warnings)) || (fields && `${fields} cannot change in place`);
  return `${ACTIONS[object.action].verb} ${code(labelOf(object))}${reason && `: ${reason}`}`;
}

function riskBlock(risks: readonly ObjectReport[], items: readonly string[]): string {
  const deleted = risks.filter(({ action }) => action === 'delete').length;
  const effects = [
    deleted > 0 && `deletes ${counted(deleted, 'object')}`,
    risks.length > deleted && `replaces ${counted(risks.length - deleted, 'object')}`,
  ];
  return alert('WARNING', [`**This ${effects.filter(Boolean).join(' and ')}.**`, ...items.map((item) => `- ${item}`)]);
}

function listBlock<Item>(
  icon: string,
  noun: 'warning' | 'reason',
  items: readonly Item[],
  room: number,
  render: (item: Item) => string,
): string {
  if (items.length === 0) return '';
  const title = noun === 'warning' ? counted(items.length, noun) : 'Not finished';
  const list = fitting(items, room, render, (more) => `- ${more}`).join('\n');
  return details(`${icon} <b>${title}</b>`, list, items.length <= MOST_OPEN_ITEMS);
}

function cutNote({ cut }: Changes, { rest }: Page): string {
  if (!cut) return '';
  return `✂️ ${cut === 'diffs' ? 'Some diffs were' : 'The diffs and some names were'} cut to fit. The rest is in ${rest}.`;
}

function footerOf({ command, planId }: Result, { credits }: Page): string {
  return `<sub>${[`kapply ${command}`, ...(planId ? [`plan ID ${code(planId)}`] : []), ...credits].join(' · ')}</sub>`;
}
