import type { AnsweredCall } from '../output.js';
import type { Field } from './fields.js';
import { usesOf, type Render, type Rendering } from './rendering.js';

function rollsPods({ role }: Field): boolean {
  return role === 'pods';
}

/** The values that are only on pod templates. A deploy makes them anew when it changes something else. */
export async function callsToRefresh(rendering: Rendering, render: Render): Promise<AnsweredCall[]> {
  const { output, fields, occurrences } = rendering;
  if (!fields.some(rollsPods)) return [];
  if (fields.every(rollsPods)) return output.calls;
  const shown = new Set(occurrences.map(({ call }) => call));
  const lasting = new Set(occurrences.filter(({ field }) => !rollsPods(field)).map(({ call }) => call));
  const lastingSites = new Set([...lasting].map(({ site }) => site));
  // A checksum evaluates the template of a password once more. That value stands for the password, and lasts with it.
  const candidates = output.calls.filter((call) =>
    shown.has(call) ? !lasting.has(call) : !lastingSites.has(call.site),
  );
  const uses = await usesOf(candidates, rendering, render);
  return uses
    .filter(({ reached }) => reached.size > 0 && [...reached.keys()].every(rollsPods))
    .flatMap(({ calls }) => calls);
}
