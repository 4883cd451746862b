import { isRecord, textAt, type JsonRecord, type Path } from '../model/json.js';
import type { ValidationError, Source } from '../model/manifest.js';
import type { ObjectId } from '../model/identity.js';

/** An object as parsed, before its values are filled in and it is checked. */
export interface Draft {
  value: JsonRecord;
  source: Source;
  lineOf?: (path: Path) => number;
  generatedPaths?: Path[];
}

/** What a file or a renderer gave. */
export interface Reading {
  drafts: Draft[];
  findings: ValidationError[];
}

/** What is wrong with one field of an object. */
export interface Flaw {
  message: string;
  path: Path;
}

export function findingOf({ source, lineOf }: Draft, { message, path }: Flaw, id?: ObjectId): ValidationError {
  return { message, source: { file: source.file, line: lineOf?.(path) ?? source.line }, ...(id && { id }) };
}

/** True for a Secret however broken, as long as no API group says that it is something else. */
export function looksLikeSecret(value: unknown): boolean {
  return (
    isRecord(value) && textAt(value, 'kind')?.toLowerCase() === 'secret' && !textAt(value, 'apiVersion')?.includes('.')
  );
}
