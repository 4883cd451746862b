import type { ObjectReport } from '../../model/report.js';
import type { Result } from '../../model/result.js';
import { hasProblem, labelOf } from '../objects.js';
import { byAttention, driftOf, factsOf, healthOf, MOST_HEALTH_ROWS } from '../status.js';
import { clip, firstOf, linesOf } from '../text.js';
import { planLines } from './plan.js';
import { BLANK, type Line } from './screen.js';

/** The table of health, the last run, and what would undo the drift. */
export async function statusLines({ objects, lastRun, warnings }: Result): Promise<Line[]> {
  const lines = objects.length > 0 ? [BLANK, ...healthTable(byAttention(objects))] : [];
  if (lastRun) {
    const rows = aligned(factsOf(lastRun).map(([label, value]) => [label, linesOf(value).join('; ')]));
    lines.push(BLANK, { text: 'Last run', tone: 'bold' }, ...rows.map((row) => ({ text: `  ${row}` })));
  }
  const drifted = objects.filter(driftOf).map((object): ObjectReport => ({ ...object, message: '' }));
  if (drifted.length === 0) return lines;
  return [
    ...lines,
    BLANK,
    { text: 'Drift: what a deploy would do', tone: 'bold' },
    ...(await planLines(drifted, warnings)),
  ];
}

function healthTable(objects: readonly ObjectReport[]): Line[] {
  // A bad object's cause has a block of its own further down.
  const rowOf = (object: ObjectReport): string[] => [
    labelOf(object),
    healthOf(object),
    driftOf(object) || '-',
    hasProblem(object) ? '' : clip(object.message, 100),
  ];
  const rows = firstOf(objects, MOST_HEALTH_ROWS, rowOf, (more) => [more]);
  return aligned([['OBJECT', 'HEALTH', 'DRIFT', 'DETAIL'], ...rows]).map((text, index) => {
    const object = objects[index - 1];
    return { text, tone: !object ? 'bold' : hasProblem(object) ? 'red' : driftOf(object) ? 'yellow' : undefined };
  });
}

function aligned(rows: readonly string[][]): string[] {
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}
