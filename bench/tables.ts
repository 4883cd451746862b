import type { Summary } from './measure.js';
import type { ToolName } from './options.js';

export function printTable(title: string, heads: string[], rows: (string | number)[][]): void {
  const lines = [heads, heads.map((_, column) => (column === 0 ? '---' : '--:')), ...rows];
  console.log(`\n## ${title}\n\n${lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}`);
}

export function seconds(value: number): string {
  return `${value.toFixed(value < 10 ? 2 : 1)} s`;
}

/** A target, and whether it holds. */
export function verdict(target: string, isMet: boolean): string {
  return `${target}: ${isMet ? 'met' : '**missed**'}`;
}

export interface Comparison {
  label: string;
  results: Partial<Record<ToolName, Summary | 'fails'>>;
  /** How many times as fast as kubectl kapply should be. */
  target?: number;
}

export function printComparisons(title: string, tools: ToolName[], comparisons: Comparison[]): void {
  const peers = tools.includes('kapply') ? tools.filter((tool) => tool !== 'kapply') : [];
  const rows = comparisons.map(({ label, results, target }) => {
    const summaryOf = (tool: ToolName): Summary | undefined => (results[tool] === 'fails' ? undefined : results[tool]);
    const speedUp = (peer: ToolName): number =>
      (summaryOf(peer)?.seconds ?? NaN) / (summaryOf('kapply')?.seconds ?? NaN);
    const each = (field: keyof Summary): string =>
      tools.map((tool) => summaryOf(tool)?.[field].toFixed(0) ?? '–').join(' / ');
    return [
      label,
      ...tools
        .map((tool) => results[tool] ?? '–')
        .map((result) => (typeof result === 'string' ? result : seconds(result.seconds))),
      ...peers.map((peer) => (speedUp(peer) ? `${speedUp(peer).toFixed(1)}×` : '–')),
      target && speedUp('kubectl') ? verdict(`${target}×`, speedUp('kubectl') >= target) : '',
      each('requests'),
      each('megabytes'),
      each('runs'),
    ];
  });
  const heads = [
    '',
    ...tools,
    ...peers.map((peer) => `against ${peer}`),
    'target against kubectl',
    'requests',
    'peak MB',
    'runs',
  ];
  printTable(title, heads, rows);
}

/** One figure of an experiment. */
export type Figure = [what: string, measured: string, target: string];

export function printFigures(title: string, figures: Figure[]): void {
  printTable(title, ['', 'measured', 'target'], figures);
}

export function atMost(what: string, measured: number, limit: number): Figure {
  return [what, seconds(measured), verdict(`at most ${limit} s`, measured <= limit)];
}
