import { groupBy } from '../../model/collections.js';
import type { AnsweredCall, Output, RenderOptions } from '../output.js';
import { isSame, valueIn } from './fields.js';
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
  fields: KeptField[];
  occurrences: Occurrence[];
}

export type Render = (options: RenderOptions | Promise<RenderOptions>) => Promise<Output>;

export interface SiteUse {
  calls: [AnsweredCall, ...AnsweredCall[]];
  /** The fields that these calls reach, each with its value when they are stand-ins. */
  reached: Map<KeptField, unknown>;
}

/** A value may reach a field in any form, so it takes a render for each site to tell which. */
export function usesOf(calls: AnsweredCall[], rendering: Rendering, render: Render): Promise<SiteUse[]> {
  const { release, replay, fields } = rendering;
  const useOf = async (ofSite: SiteUse['calls']): Promise<SiteUse> => {
    const output = await render({ ...release, answers: replay.withStandInsFor(ofSite) });
    const values = fields.map((field) => [field, valueIn(output, field)] as const);
    return {
      calls: ofSite,
      reached: new Map(values.filter(([field, value]) => !isSame(value, renderedValueOf(field)))),
    };
  };
  return Promise.all([...groupBy(calls, ({ site }) => site).values()].map(useOf));
}
