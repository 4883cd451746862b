import { groupBy } from '../../model/collections.js';
import type { AnsweredCall, Output, RenderOptions } from '../output.js';
import { isSame, valueIn, type Field } from './fields.js';
import type { KeptField } from './kept.js';
import type { Occurrence } from './occurrences.js';
import type { Replay } from './replay.js';
import { renderedValueOf } from './stored.js';

/** A chart's output, with what is known of its generated values. */
export interface Rendering {
  /** What it was rendered as. */
  release: Pick<RenderOptions, 'revision' | 'isUpgrade'>;
  output: Output;
  replay: Replay;
  /** Those that depend on a call of this render. */
  generated: Field[];
  /** The same as they are to be applied, and the earlier ones that now have their value from `lookup`. */
  fields: KeptField[];
  occurrences: Occurrence[];
}

export type Render = (options: RenderOptions | Promise<RenderOptions>) => Promise<Output>;

export interface Use {
  calls: [AnsweredCall, ...AnsweredCall[]];
  /** The fields that these calls reach, each with its value when they are stand-ins. */
  reached: Map<KeptField, unknown>;
}

export function bySite(calls: AnsweredCall[]): Use['calls'][] {
  return [...groupBy(calls, ({ site }) => site).values()];
}

/**
 * Groups of indexes, such that no two indexes are in the same groups and none's groups include another's. Many indexes share
 * renders by their bits.
 */
function groupsOf(count: number): number[][] {
  const indexes = [...Array(count).keys()];
  const bits = [...Array(Math.ceil(Math.log2(count || 1))).keys()];
  if (count <= Math.max(1, 2 * bits.length)) return indexes.map((index) => [index]);
  return bits.flatMap((bit) => [0, 1].map((value) => indexes.filter((index) => ((index >> bit) & 1) === value)));
}

/** A value may reach a field in any form, so only renders without it tell which. A field that several reach may get more. */
export async function usesOf(sets: Use['calls'][], rendering: Rendering, render: Render): Promise<Use[]> {
  const { release, replay, fields } = rendering;

  const renders = await Promise.all(
    groupsOf(sets.length).map(async (group) => {
      const answers = replay.withStandInsFor(group.flatMap((index) => sets[index] ?? []));
      const output = await render({ ...release, answers });
      const values = fields.map((field) => [field, valueIn(output, field)] as const);
      return { group, reached: new Map(values.filter(([field, value]) => !isSame(value, renderedValueOf(field)))) };
    }),
  );
  return sets.map((calls, index) => {
    const [first, ...others] = renders.filter(({ group }) => group.includes(index));
    const reached = [...(first?.reached ?? [])].filter(([field]) => others.every((other) => other.reached.has(field)));
    return { calls, reached: new Map(reached) };
  });
}
