// What must be equal between Helm's objects and kapply's, and what kapply must do with generated values.
import { expect } from '@jest/globals';
import type { Json } from '../../../testbed/client.js';
import { ROLL_ME, SECRETS_CHECKSUM } from './features.js';
import { RECIPE_LABEL, RECIPES, type Reading } from './generated.js';

/** Labels and annotations by which Helm, kapply and controllers track an object. A restart is one of them. */
const TRACKING =
  /^(kapply\.dev\/|config\.k8s\.io\/owning-inventory$|meta\.helm\.sh\/|app\.kubernetes\.io\/managed-by$|deployment\.kubernetes\.io\/)|controller-uid$/;

export interface Snapshot {
  /** By kind and name, as deployed. */
  objects: Record<string, Json>;
  /** Of the generated Secrets among them. */
  readings: Record<string, Reading>;
}

function mapValues(record: Json, change: (value: Json, key: string) => Json): Json {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}

/** Helm's release records, and kapply's inventory, lock and revisions. */
function isRecord({ type = '', metadata: { name, labels = {} } }: Json): boolean {
  return (
    /^(helm\.sh|kapply\.dev)\//.test(type) ||
    name.includes('.kapply-') ||
    'cli-utils.sigs.k8s.io/inventory-id' in labels
  );
}

/** Throws if a generated value is not consistent. */
export function snapshotOf(all: Json[]): Snapshot {
  const snapshot: Snapshot = { objects: {}, readings: {} };
  for (const object of all) {
    // A controller adds this ConfigMap to each namespace, in its own time.
    if (isRecord(object) || object.metadata.name === 'kube-root-ca.crt') continue;
    const key = `${object.kind}/${object.metadata.name}`;
    snapshot.objects[key] = object;
    const recipe = RECIPES[object.metadata.labels?.[RECIPE_LABEL]];
    try {
      if (recipe)
        snapshot.readings[key] = recipe.read(mapValues(object.data, (text) => Buffer.from(text, 'base64').toString()));
    } catch (cause) {
      throw new Error(`${key} is not consistent.`, { cause });
    }
  }
  const parts = Object.values(snapshot.readings).flatMap((reading) => Object.values(reading.parts));
  expect(parts.filter((part, position) => parts.indexOf(part) !== position)).toEqual([]);
  return snapshot;
}

function contentOf({ metadata: { labels = {}, annotations = {} }, type, data, spec }: Json): Json {
  return JSON.parse(
    JSON.stringify({ labels, annotations, type, data, spec }, (key, value) => {
      if (key === 'annotations' && Object.keys(value).every((name) => TRACKING.test(name))) return undefined;
      return TRACKING.test(key) ? undefined : value;
    }),
  );
}

/** The objects with each generated value replaced by its shape. */
export function comparable({ objects, readings }: Snapshot): Json {
  return mapValues(objects, (object, key) => {
    const content = contentOf(object);
    if (readings[key]) content.data = { keys: Object.keys(object.data), shape: readings[key].shape };
    const annotations = content.spec?.template.metadata.annotations ?? {};
    for (const name of [ROLL_ME, SECRETS_CHECKSUM]) annotations[name] &&= annotations[name].length;
    return content;
  });
}

/** Helm leaves hooks behind when it uninstalls, and `destroy` deletes them. */
export function withoutHooks(objects: Json[]): Json[] {
  return objects.filter((object) => !object.metadata.annotations?.['helm.sh/hook']);
}

/** For two snapshots around a deploy that changed something. */
export function expectGeneratedValuesFollow(before: Snapshot, after: Snapshot): void {
  const replaced = Object.entries(after.readings).flatMap(([key, { parts }]) =>
    Object.entries(before.readings[key]?.parts ?? {})
      .filter(([name, part]) => name in parts && parts[name] !== part)
      .map(([name]) => `${key}: ${name}`),
  );
  expect({ replaced }).toEqual({ replaced: [] });

  const secretsChanged = Object.keys(after.readings)
    .filter((key) => key.startsWith('Secret/shop-app-'))
    .some((key) => JSON.stringify(before.objects[key].data) !== JSON.stringify(after.objects[key].data));
  const stale = [ROLL_ME, ...(secretsChanged ? [SECRETS_CHECKSUM] : [])].filter((name) =>
    Object.keys(after.objects).some((key) => {
      const [was, is] = [before, after].map(({ objects }) => objects[key]?.spec?.template.metadata.annotations?.[name]);
      return is !== undefined && is === was;
    }),
  );
  expect({ stale }).toEqual({ stale: [] });
}

/** All that a deploy with no changes must leave as it is. */
export function exactly({ objects }: Snapshot): Json {
  return mapValues(objects, ({ metadata: { uid, labels }, data, spec }) => ({ uid, labels, data, spec }));
}
