// Which generated values a deploy makes anew when it changes something else.
import type { AnsweredCall } from '../output.js';
import { isName } from './fields.js';
import { isTime } from './functions.js';
import type { KeptField } from './kept.js';
import { usesOf, type Render, type Rendering } from './rendering.js';

function mayRefresh(call: AnsweredCall, field: KeptField): boolean {
  if (field.role === 'pods') return true;
  // A time is no password, unless a Secret makes one of it. A new name would delete the object.
  return isTime(call) && field.role !== 'secret' && !isName(field) && !field.kept?.sites;
}

/** The values that are only on pod templates, to roll the pods, and the times. */
export async function callsToRefresh(rendering: Rendering, render: Render): Promise<AnsweredCall[]> {
  const { output, fields, occurrences } = rendering;
  const shown = new Set(occurrences.map(({ call }) => call));
  const lasting = new Set(occurrences.filter(({ field }) => field.role !== 'pods').map(({ call }) => call));
  const lastingSites = new Set([...lasting].map(({ site }) => site));
  // A checksum evaluates the template of a password once more. That value stands for the password, and lasts with it.
  const candidates = output.calls.filter(
    (call) =>
      (shown.has(call) ? !lasting.has(call) : !lastingSites.has(call.site)) &&
      fields.some((field) => mayRefresh(call, field)),
  );
  const isCertain = (call: AnsweredCall): boolean => fields.every((field) => mayRefresh(call, field));
  const uses = await usesOf(
    candidates.filter((call) => !isCertain(call)),
    rendering,
    render,
  );
  const allowed = uses.filter(({ calls, reached }) =>
    [...reached.keys()].every((field) => mayRefresh(calls[0], field)),
  );
  return [...candidates.filter(isCertain), ...allowed.flatMap(({ calls }) => calls)];
}
