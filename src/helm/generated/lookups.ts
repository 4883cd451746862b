// Many charts generate a password only until `lookup` finds its Secret. On the install they generate it twice: for the
// Secret, and for the checksum of that on a pod template. So the next render has another checksum of the same Secret,
// which is no reason to restart a pod.
import { ProgramError } from '../../model/child-process.js';
import { keyOf } from '../../model/object.js';
import type { Output, RenderOptions } from '../output.js';
import { findFields, generatedFieldsOf, isSame, type Field } from './fields.js';
import { keeping, type KeptField } from './kept.js';
import type { Render, Rendering } from './rendering.js';
import { Replay, standIns } from './replay.js';
import { spliced } from './splice.js';
import type { Stored } from './stored.js';

/** The keys of the chart's own objects that it has looked up, and found or not. */
export function ownLookupsOf({ objects, lookups }: Output, wasFound: boolean): string[] {
  return [...objects.values()].map(({ id }) => keyOf(id)).filter((key) => lookups.get(key) === wasFound);
}

function mayBeChecksum({ role }: Field): boolean {
  return role === 'pods' || role === 'metadata';
}

/** A chart may well refuse to be installed with the values that it has now. */
function tryToRender(render: Render, options: RenderOptions): Promise<Output | undefined> {
  return render(options).catch((error: unknown) => {
    if (error instanceof ProgramError) return undefined;
    throw error;
  });
}

/** Repeats the last deploy's render. A checksum that comes out as it did then has changed for no other reason. */
export async function keepStoredChecksums(rendering: Rendering, stored: Stored, render: Render): Promise<KeptField[]> {
  const { output, fields, release } = rendering;
  const keptIds = new Set(fields.flatMap(({ id, kept }) => (kept ? id : [])));
  const isAsStored = ({ id, value }: Field): boolean => isSame(stored.fields[id]?.value, value);
  const changed = findFields(output, Object.values(stored.fields)).filter(
    (one) => !keptIds.has(one.id) && !isAsStored(one),
  );
  // A password that someone has changed since then must reach the pods.
  if (!stored.absent || changed.length === 0 || changed.some(({ role }) => role === 'secret')) return fields;

  const { objects: hidden, isUpgrade } = stored.absent;
  const answers = new Replay(Object.entries(stored.values), undefined).withStandInsFor([]);
  const repeated = await tryToRender(render, { ...release, isUpgrade, hidden, answers });
  const unchanged = new Set(
    repeated &&
      findFields(repeated, changed)
        .filter(isAsStored)
        .map(({ id }) => id),
  );
  const checksums = changed.filter((one) => unchanged.has(one.id) && mayBeChecksum(one));
  return [
    ...fields.filter(({ id }) => !checksums.some((one) => one.id === id)),
    ...checksums.map((one) => keeping(one, stored.fields[one.id]?.value, {})),
  ];
}

/** For a release that kapply did not see installed: finds the fields that the install generated, by two renders like it. */
export async function keepInstalledChecksums(
  { output, fields, release }: Rendering,
  render: Render,
  readLive: (fields: Field[]) => Promise<ReadonlyMap<string, unknown>>,
): Promise<KeptField[]> {
  const hidden = ownLookupsOf(output, true);
  if (hidden.length === 0) return fields;
  const [one, other] = await Promise.all(
    [0, 1].map((variant) => tryToRender(render, { ...release, isUpgrade: false, hidden, answers: standIns(variant) })),
  );
  if (!one || !other) return fields;

  const generated = new Map(generatedFieldsOf(other, one).map((field) => [field.id, field]));
  const known = new Map(fields.map((field) => [field.id, field]));
  const open = findFields(output, [...generated.values()]).filter(({ id }) => !known.get(id)?.kept);
  const live = await readLive(open.filter(mayBeChecksum));
  for (const field of open) {
    const [before, variant] = [live.get(field.id), generated.get(field.id)];
    const isStale = before !== undefined && !isSame(before, field.value);
    if (isStale && spliced(field, [variant?.value, variant?.standIn], before) === before)
      known.set(field.id, keeping(field, before, { isAssumed: true }));
    else if (!known.has(field.id)) known.set(field.id, field);
  }
  return [...known.values()];
}
