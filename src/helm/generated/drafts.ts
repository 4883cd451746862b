// What a rendering gives to the rest of kapply: its objects, and the document to store.
import type { Draft } from '../../files/read.js';
import { learnSecret } from '../../files/secrets.js';
import { mayHashSecret } from '../../kube/checksums.js';
import { groupBy } from '../../model/collections.js';
import type { Redactor } from '../../model/redactor.js';
import { isSame, textOf, withField } from './fields.js';
import type { KeptField } from './kept.js';
import { ownLookupsOf } from './lookups.js';
import { layersOf, partOf } from './occurrences.js';
import type { Rendering } from './rendering.js';
import type { Stored, StoredField } from './stored.js';

/** Whether the field has text of its own, which a plan's ID can cover without any secret. */
function hasPublicText({ id, role, path, standIn }: KeptField, { occurrences }: Rendering): boolean {
  const isOnlyAValue = occurrences.some(
    ({ field, layer, start, end }) =>
      field.id === id && start === 0 && end === layersOf(field.value)[layer]?.trimEnd().length,
  );
  return role !== 'secret' && !isOnlyAValue && !mayHashSecret(`${path.at(-1)}`, standIn);
}

export function draftsOf(rendering: Rendering, redactor: Redactor): Draft[] {
  const { output, fields, occurrences } = rendering;
  // The redactor knows a Secret's whole values. A pod may print the password in one of them alone.
  for (const { call, part, field } of occurrences) if (field.role === 'secret') redactor.add(partOf(call.value, part));
  const byPlace = groupBy(fields, ({ place }) => place);
  return [...output.objects].map(([place, { id, ...draft }]) => {
    const own = byPlace.get(place);
    if (!own) return draft;
    const value = own.reduce(
      (object, field) => (field.kept ? withField(object, field, field.value) : object),
      draft.value,
    );
    learnSecret(redactor, value);
    const generated = own.map((field) => ({
      path: field.path,
      standIn: hasPublicText(field, rendering) ? textOf(field.standIn) : undefined,
    }));
    return { ...draft, value, generated };
  });
}

function storedFieldOf({ object, steps, role, value, standIn, kept }: KeptField): StoredField {
  return { object, steps, role, value, standIn, kept: kept && { rendered: kept.rendered, sites: kept.sites } };
}

/** Undefined when the chart has generated nothing. */
export function documentOf(
  { release, output, replay, fields }: Rendering,
  stored: Stored | undefined,
): Stored | undefined {
  if (fields.length === 0) return undefined;
  const storedFields = Object.fromEntries(fields.map((field) => [field.id, storedFieldOf(field)]));
  // Once `lookup` finds every value, the calls of the install still serve to put a deleted Secret back.
  if (output.calls.length === 0 && isSame(storedFields, stored?.fields)) return stored;
  const objects = ownLookupsOf(output, false);
  return {
    values: Object.fromEntries(output.calls.map(({ id, value }) => [id, replay.get(id) ?? { value }])),
    fields: storedFields,
    absent: objects.length > 0 ? { objects, isUpgrade: release.isUpgrade } : undefined,
  };
}
