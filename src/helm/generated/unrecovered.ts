// Decides what becomes of the fields that held a value which could not be recovered.

import { toJson } from '../../model/json.js';
import type { AnsweredCall } from '../output.js';
import { isSame, type Field } from './fields.js';
import { isTime } from './functions.js';
import { hasSameText, keeping, type KeptField } from './kept.js';
import { usesOf, type Render, type Rendering } from './rendering.js';
import { mayHaveHeldValues, renderedValueOf, type Stored } from './stored.js';

/** By the ID of each field that may have held generated values before this run, what it held. */
export type Before = ReadonlyMap<string, unknown>;

export function valuesBefore(fields: Field[], live: Before, stored: Stored | undefined): Before {
  const before = new Map(Object.entries(stored?.fields ?? {}).map(([id, { value }]) => [id, value]));
  for (const field of fields)
    if (live.has(field.id) && mayHaveHeldValues(field, stored)) before.set(field.id, live.get(field.id));
  return before;
}

function hasChanged({ id, value }: KeptField, before: Before): boolean {
  return before.has(id) && !isSame(before.get(id), value);
}

function hiddenCallsOf({ output, occurrences }: Rendering): AnsweredCall[] {
  const shown = new Set(occurrences.map(({ call }) => call));
  return output.calls.filter((call) => !shown.has(call));
}

/**
 * When a field has got what another had, a loop has shifted. Its values that no field shows cannot be put back in order.
 * A field that only has a new name is no sign of that.
 */
export function shiftedCallsOf(rendering: Rendering, stored: Stored): AnsweredCall[] {
  const now = new Map(rendering.fields.map((field) => [field.id, toJson(renderedValueOf(field))]));
  const then = new Map(Object.entries(stored.fields).map(([id, field]) => [id, toJson(renderedValueOf(field))]));
  const holders = new Map([...then].map(([id, value]) => [value, id]));
  const differs = (id: string): boolean => then.has(id) && now.has(id) && then.get(id) !== now.get(id);
  const hasMoved = ([id, value]: [string, string]): boolean => {
    const holder = holders.get(value);
    return holder !== undefined && then.get(id) !== value && (differs(id) || differs(holder));
  };
  if (![...now].some(hasMoved)) return [];
  const ids = [...Object.keys(stored.values), ...rendering.output.calls.map(({ id }) => id)];
  const repeated = new Set(ids.filter((id) => !id.endsWith('.0')).map((id) => id.split('.')[0]));
  return hiddenCallsOf(rendering).filter(({ site }) => repeated.has(site));
}

/** The new values that may have taken the place of an old one. */
function uncertainCallsOf(rendering: Rendering, stored: Stored | undefined, before: Before): AnsweredCall[] {
  const { replay, occurrences } = rendering;
  const inSecrets = stored ? [] : occurrences.filter(({ field }) => field.role === 'secret' && before.has(field.id));
  const calls = new Set([...hiddenCallsOf(rendering), ...inSecrets.map(({ call }) => call)]);
  return [...calls].filter(({ id }) => replay.fresh.has(id));
}

/** A checksum or a time can be made anew at no cost but a restart. */
function isIrreplaceable({ role }: KeptField): boolean {
  return role === 'secret' || role === 'other';
}

/** Keeps each such field as it is, if the rest of its text has not changed. Otherwise it loses its value. */
export async function keepUnrecovered(
  rendering: Rendering,
  { stored, before, render }: { stored: Stored | undefined; before: Before; render: Render },
): Promise<KeptField[]> {
  const { output, fields, replay } = rendering;
  const replayed = new Set(output.calls.map(({ id }) => id).filter((id) => !replay.fresh.has(id)));
  const isAllReplayed = Object.keys(stored?.values ?? {}).every((id) => replayed.has(id));
  const isAtRisk = (field: KeptField): boolean =>
    hasChanged(field, before) && !(stored?.fields[field.id] && isAllReplayed);
  const open = fields.filter((field) => !field.kept && !field.loses);
  const isNew = (field: KeptField): boolean => !before.has(field.id) && isIrreplaceable(field);
  const lostEarlier = new Set(fields.flatMap(({ kept }) => kept?.sites ?? []));
  const calls = [
    ...(open.some(isAtRisk) ? uncertainCallsOf(rendering, stored, before) : []),
    ...(open.some(isNew) ? output.calls.filter(({ site }) => lostEarlier.has(site)) : []),
  ];
  const uses = await usesOf(calls, rendering, render);

  return fields.map((field) => {
    const reaching = open.includes(field) ? uses.filter(({ reached }) => reached.has(field)) : [];
    const random = reaching.filter(({ calls }) => !isTime(calls[0]));
    if (isNew(field)) {
      // It would disagree with the kept fields that are made from the same value.
      const lost = random.filter(({ calls, reached }) => {
        const others = [...reached.keys()].filter(isIrreplaceable);
        return calls.length === 1 && others.some((other) => other.kept ?? hasChanged(other, before));
      });
      const copied = lost
        .flatMap(({ reached }) => [...reached.keys()])
        .find((one) => hasChanged(one, before) && isSame(one.value, field.value));
      const sites = lost.map(({ calls }) => calls[0].site);
      if (copied) return keeping(field, before.get(copied.id), { sites });
      return sites.length > 0 ? { ...field, loses: sites } : field;
    }
    if (reaching.length === 0 || !isAtRisk(field)) return field;

    const sites = random.length > 0 && isIrreplaceable(field) ? random.map(({ calls }) => calls[0].site) : undefined;
    const wasGenerated = !stored || field.id in stored.fields;
    const variants = reaching.map(({ reached }) => reached.get(field));
    if (!hasSameText(field, variants, before.get(field.id)))
      return { ...field, loses: wasGenerated ? sites : undefined };
    return keeping(field, before.get(field.id), { sites, isAssumed: random.length > 0 && !sites });
  });
}
