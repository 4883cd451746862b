import type { ObjectReport } from '../../model/report.js';
import { counted } from '../../model/words.js';
import { diffOf, type Diff, type DiffLine } from '../diff/fields.js';
import { ACTIONS, bracketed, isBad, isHookRun, labelOf, statusWords, tagsOf } from '../objects.js';
import { groupsOf, linesOf } from '../text.js';
import { fitting, sizeOf } from './budget.js';
import { details, fence, htmlCode } from './syntax.js';

type Group = [ObjectReport, ...ObjectReport[]];

const ICONS = { create: '🟢', update: '🟡', replace: '🟠', delete: '🔴', keep: '⚪', none: '⚪' };

/** Lines for each object, from most to least. New objects give way first, as they read like their manifests. */
const LEVELS = [
  { created: 60, changed: 2000 },
  { created: 60, changed: 200 },
  { created: 15, changed: 200 },
  { created: 0, changed: 200 },
  { created: 0, changed: 60 },
  { created: 0, changed: 20 },
  { created: 0, changed: 8 },
  { created: 0, changed: 3 },
  { created: 0, changed: 0 },
] as const;

type Level = (typeof LEVELS)[number];

/** Past this many objects, those of one kind and action share a fold. */
const MOST_FOLDS = 15;

export interface Changes {
  blocks: string[];
  /** What did not fit. */
  cut?: 'diffs' | 'objects';
}

/** Folded diffs, in as much detail as fits in `room`. `remarkOf` gives what to say above an object's fields. */
export async function changesOf(
  objects: readonly ObjectReport[],
  room: number,
  remarkOf: (object: ObjectReport) => string,
): Promise<Changes> {
  const groups =
    objects.length > MOST_FOLDS
      ? groupsOf(objects, (object) => `${verbOf(object)} ${object.kind}`)
      : objects.map((object): Group => [object]);
  const diffs = new Map<ObjectReport, Diff>();

  const attempt = async (level: Level): Promise<Changes | undefined> => {
    const changes: Changes = { blocks: [] };
    let left = room;
    for (const group of groups) {
      const lines: string[] = [];
      let atLeast = 0;
      for (const object of group) {
        const kind = object.action === 'create' ? 'created' : 'changed';
        const diff = diffs.get(object) ?? (await diffOf(object.diff, level[kind]));
        diffs.set(object, diff);
        const isCut = diff.cut || diff.lines.length > level[kind];
        if (isCut) changes.cut = 'diffs';
        const own = objectLines(object, group.length > 1, remarkOf(object), diff.lines.slice(0, level[kind]), isCut);
        lines.push(...own);
        atLeast += own.reduce((sum, line) => sum + line.length, 0);
        if (atLeast > left) return undefined;
      }
      changes.blocks.push(foldOf(group, lines));
      left -= sizeOf(changes.blocks.at(-1) ?? '');
    }
    return left >= 0 ? changes : undefined;
  };

  for (const level of LEVELS) {
    const changes = await attempt(level);
    if (changes) return changes;
  }
  return { blocks: namesOnly(groups, room), cut: 'objects' };
}

/** The riskiest come first, and each takes at most half of what is left, so that later ones are still counted. */
function namesOnly(groups: readonly Group[], room: number): string[] {
  let left = room;
  const render = (group: Group): string => {
    const fold = foldOf(group, group.length > 1 ? fitting(group, left / 2, nameLine, (more) => `# ${more}`) : []);
    left -= sizeOf(fold);
    return fold;
  };
  return fitting(groups, room, render, (more) => `${more} kinds.`);
}

function objectLines(object: ObjectReport, named: boolean, remark: string, diff: DiffLine[], isCut: boolean): string[] {
  const body = [
    ...(remark ? linesOf(remark).map((line) => `# ${line}`) : []).slice(0, 10),
    // GitHub colours a changed line by `!`.
    ...diff.map(({ mark, text }) => `${mark === '~' ? '!' : mark} ${text}`),
    ...(isCut && (diff.length > 0 || !named) ? ['# … cut short'] : []),
  ];
  if (!named) return body;
  return body.length > 0 ? [`@@ ${labelOf(object)}${bracketed(notesOf(object))} @@`, ...body] : [nameLine(object)];
}

function nameLine(object: ObjectReport): string {
  const mark = object.action === 'create' ? '+' : object.action === 'delete' ? '-' : ' ';
  return `${mark} ${labelOf(object)}${bracketed(notesOf(object))}`;
}

function foldOf(group: Group, lines: readonly string[]): string {
  const [first] = group;
  const notes = [...new Set(group.flatMap(notesOf))];
  const subject = group.length > 1 ? `${group.length} × ${htmlCode(first.kind)}` : htmlCode(labelOf(first));
  const fields = group.length === 1 && first.action === 'update' ? [counted(first.diff.length, 'field')] : [];
  const icon = isHookRun(first) ? '🔵' : ICONS[first.action];
  const summary = `${icon} <b>${verbOf(first)}</b> ${subject}${bracketed([...fields, ...notes])}`;
  return details(summary, lines.length > 0 ? fence(lines, 'diff') : 'No fields to show.');
}

function verbOf(object: ObjectReport): string {
  if (isHookRun(object)) return 'run';
  return object.action === 'none' ? 'unchanged' : ACTIONS[object.action].verb;
}

function notesOf(object: ObjectReport): string[] {
  return [...tagsOf(object), ...(isBad(object) || object.status === 'cancelled' ? [statusWords(object.status)] : [])];
}
