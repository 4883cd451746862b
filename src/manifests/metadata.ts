import { formatPath, isRecord, type JsonRecord } from '../model/json.js';
import { Annotation, Label } from '../model/annotations.js';
import type { Flaw } from './draft.js';

/** What an export from a cluster carries, and a manifest must not. */
const SET_BY_SERVER = new Set([
  'uid',
  'resourceVersion',
  'managedFields',
  'creationTimestamp',
  'generation',
  'selfLink',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
]);

const SET_BY_TOOLS = new Map<string, string[]>([
  ['labels', [Label.inventory]],
  ['annotations', [Annotation.lastApplied, Annotation.owner, Annotation.digest, Annotation.secretFields]],
]);

function normalStrings(field: string, map: unknown, dropped: string[], flaws: Flaw[]): JsonRecord | undefined {
  if (!isRecord(map)) {
    flaws.push({ path: ['metadata', field], message: `metadata.${field} must be a mapping from keys to strings.` });
    return undefined;
  }
  const kept = Object.entries(map).filter(([key]) => !dropped.includes(key));
  for (const [key, value] of kept) {
    const path = ['metadata', field, key];
    if (typeof (value ?? '') !== 'string')
      flaws.push({ path, message: `${formatPath(path)} must be a string. Put its value in quotes.` });
  }
  return kept.length > 0 ? Object.fromEntries(kept.map(([key, value]) => [key, value ?? ''])) : undefined;
}

export function normalMetadata(metadata: JsonRecord, flaws: Flaw[]): JsonRecord {
  const fields: [string, unknown][] = [];
  for (const [field, written] of Object.entries(metadata)) {
    if (written === null || SET_BY_SERVER.has(field) || (field === 'namespace' && written === '')) continue;
    const dropped = SET_BY_TOOLS.get(field);
    const value = dropped ? normalStrings(field, written, dropped, flaws) : written;
    if (value !== undefined) fields.push([field, value]);
  }
  return Object.fromEntries(fields);
}
