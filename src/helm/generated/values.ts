// Renders a chart so that its generated values stay as they are. docs/architecture.md explains the method.
import { textAt } from '../../model/json.js';
import { idOfKey, type KubeObject, type ObjectId, type Selector } from '../../model/object.js';
import type { Output } from '../output.js';
import { generatedFieldsOf, liveValueOf, type Field } from './fields.js';
import { keeping, withEarlier, withoutKept, withReplacements, type KeptField } from './kept.js';
import { keepInstalledChecksums, keepStoredChecksums } from './lookups.js';
import { occurrencesOf } from './occurrences.js';
import { Recovery } from './recover.js';
import { callsToRefresh } from './refresh.js';
import type { Render, Rendering } from './rendering.js';
import { Replay, standIns } from './replay.js';
import { spliced } from './splice.js';
import type { Stored } from './stored.js';
import { keepUnrecovered, shiftedCallsOf, valuesBefore } from './unrecovered.js';

export interface Earlier {
  release: Rendering['release'];
  /** Undefined when kapply has not seen the release's values being made, or cannot read what it stored. */
  stored: Stored | undefined;
  /** Old certificates are renewed. */
  renews: boolean;
}

export interface Environment {
  render: Render;
  /** A template calls a generating function, so the render with stand-ins is worth starting at once. */
  generates: boolean;
  /** `forbidden` when the user may not read it. */
  readLive: (id: ObjectId, apiVersion?: string) => Promise<KubeObject | 'forbidden' | undefined>;
  allowReplace: Selector[];
}

/** By the ID of each field. An empty one holds no value. */
async function readFields(
  fields: Field[],
  { objects }: Output,
  { readLive }: Environment,
): Promise<{ live: Map<string, unknown>; isWhole: boolean }> {
  const live = new Map<string, unknown>();
  let isWhole = true;
  const read = async (field: Field): Promise<void> => {
    const rendered = objects.get(field.place);
    const object = rendered && (await readLive(rendered.id, textAt(rendered.value, 'apiVersion')));
    if (object === 'forbidden') isWhole = false;
    const value = typeof object === 'object' ? liveValueOf(field, object) : undefined;
    if (value !== undefined && value !== '') live.set(field.id, value);
  };
  await Promise.all(fields.map(read));
  return { live, isWhole };
}

/** A plan that may not read the Secrets cannot tell which values they hold, and takes all the others to be current. */
function keepAll(fields: KeptField[], live: ReadonlyMap<string, unknown>): KeptField[] {
  return fields.map((field) => {
    const value = live.has(field.id) ? spliced(field, [field.standIn], live.get(field.id)) : undefined;
    return value === undefined ? field : keeping(field, value, {});
  });
}

function lazily(render: () => Promise<Output>, startsNow: boolean): () => Promise<Output> {
  let output = startsNow ? render() : undefined;
  // Whoever needs it meets the error.
  output?.catch(() => undefined);
  return () => (output ??= render());
}

/** Helm starts at once, and waits for `earlier` when it needs it. */
export async function renderWithValues(earlier: Promise<Earlier>, environment: Environment): Promise<Rendering> {
  const { render, generates, readLive, allowReplace } = environment;
  const started = earlier.then(({ release, stored, renews }) => {
    // Asked now, so that the answers travel while Helm renders. Whoever needs one meets any error.
    for (const { object } of Object.values(stored?.fields ?? {})) readLive(idOfKey(object)).catch(() => undefined);
    return { ...release, answers: new Replay(Object.entries(stored?.values ?? {}), renews ? Date.now() : undefined) };
  });
  const withStandIns = lazily(
    () => render(earlier.then(({ release }) => ({ ...release, answers: standIns() }))),
    generates,
  );
  let [output] = await Promise.all([render(started), started]);
  const [{ release, stored }, { answers: replay }] = await Promise.all([earlier, started]);

  const recovery = new Recovery(replay, stored);
  let earlierFields = Object.values(stored?.fields ?? {});
  for (let mayShift = true; ; output = await render({ ...release, answers: replay })) {
    const generated = output.calls.length > 0 ? generatedFieldsOf(output, await withStandIns()) : [];
    const { live, isWhole } = await readFields(generated, output, environment);
    const occurrences = occurrencesOf(output, generated);
    const rendering = {
      release,
      output,
      replay,
      occurrences,
      fields: withEarlier(output, generated, earlierFields),
    };
    if (!isWhole) return { ...rendering, fields: keepAll(generated, live) };
    if (recovery.correct(output, occurrences, live)) continue;

    const before = valuesBefore(generated, live, stored);
    const shifted = mayShift && stored ? shiftedCallsOf(rendering, stored) : [];
    mayShift = false;
    for (const { id } of shifted) replay.forget(id);
    const sites = new Set(shifted.map(({ site }) => site));
    earlierFields = earlierFields.map((one) =>
      one.kept?.sites?.some((site) => sites.has(site)) ? { ...one, kept: undefined } : one,
    );
    if (shifted.length > 0) continue;

    rendering.fields = await keepUnrecovered(rendering, { stored, before, render });
    rendering.fields = await (stored
      ? keepStoredChecksums(rendering, stored, render)
      : keepInstalledChecksums(
          rendering,
          render,
          async (fields) => (await readFields(fields, output, environment)).live,
        ));
    return { ...rendering, fields: withReplacements(rendering.fields, output, allowReplace) };
  }
}

/** The chart for a deploy that changes something. */
export async function renderNext(
  current: Rendering,
  { revision, changesConfig }: { revision: number; changesConfig: boolean },
  { render, allowReplace }: Environment,
): Promise<Rendering> {
  const release = { ...current.release, revision };
  const withStandIns = lazily(() => render({ ...release, answers: standIns() }), current.output.calls.length > 0);
  const replay = current.replay.without(await callsToRefresh(current, render));
  const output = await render({ ...release, answers: replay });
  const generated = output.calls.length > 0 ? generatedFieldsOf(output, await withStandIns()) : [];
  const earlier = current.fields.map((field) => (changesConfig && field.kept?.isAssumed ? withoutKept(field) : field));
  const fields = withReplacements(withEarlier(output, generated, earlier), output, allowReplace);
  return { release, output, replay, fields, occurrences: occurrencesOf(output, generated) };
}
