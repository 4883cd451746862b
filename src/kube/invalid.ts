// Reads which fields the server finds invalid, and why.
import type { V1StatusCause } from '@kubernetes/client-node';
import { at, isList, isRecord, toJson, type Path } from '../model/json.js';
import { failsValidation, type ApiError } from './errors.js';

const LONGEST_QUOTED_VALUE = 120;

export function causesOf(error: ApiError): V1StatusCause[] {
  return failsValidation(error) ? (error.details.causes ?? []) : [];
}

/** A node port or a cluster IP belongs to another Service. */
export function isAlreadyAllocated({ message = '' }: V1StatusCause): boolean {
  return message.includes('already allocated');
}

function withoutIndexes(field: string): string {
  return field.replace(/\[[^\]]*\]/g, '');
}

/** Whether `field` is `parent` or lies below it, in whichever item of a list. */
export function isWithin(field: string, parent: string): boolean {
  return `${withoutIndexes(field)}.`.startsWith(`${withoutIndexes(parent)}.`);
}

/** Whether the cause is about a change to the field at `path`, as a diff writes it. */
export function isCausedBy({ field = '', message = '' }: V1StatusCause, path: string): boolean {
  const changed = withoutIndexes(path);
  // For a StatefulSet the server names all of `spec`, and quotes the fields that may change.
  const isMutable = message.includes(`'${changed.split('.')[1]}'`);
  return !isMutable && (isWithin(path, field) || withoutIndexes(field).startsWith(changed));
}

/** The first field that the error names, as the server writes it. Empty when it names none. */
export function invalidFieldOf(error: ApiError): string {
  const [, typed, strict] = /(?:\): |errors:\s+)(\.\S+): |unknown field "([^"]+)"/.exec(error.message) ?? [];
  return causesOf(error)[0]?.field ?? typed ?? strict ?? '';
}

function matchesKeys(item: unknown, keys: string): boolean {
  const pairs = [...keys.matchAll(/(\w+)=("(?:[^"\\]|\\.)*"|[^,]*)/g)];
  return pairs.every(([, key = '', value]) => at(item, key) === undefined || toJson(at(item, key)) === value);
}

/**
 * Follows a field as the server writes it (`spec.ports[0].name`, `.spec.containers[name="api"].image`, `data[a.b]`)
 * as far as `object` has it. Keys may hold dots, so only the object can tell where one ends.
 */
export function followField(field: string, object: unknown): { path: Path; complete: boolean } {
  const path: (string | number)[] = [];
  let rest = field;
  while ((rest = rest.replace(/^\./, ''))) {
    const value = at(object, ...path);
    const [bracket = '', inside = ''] = /^\[([^\]]*)\]/.exec(rest) ?? [];
    const startsWith = (key: string): boolean =>
      bracket ? key === inside : rest.startsWith(key) && /^([.[]|$)/.test(rest.slice(key.length));
    let step: string | number | undefined;
    if (isList(value))
      step = /^\d+$/.test(inside) ? +inside : bracket ? value.findIndex((item) => matchesKeys(item, inside)) : -1;
    else if (isRecord(value))
      step = Object.keys(value)
        .filter(startsWith)
        .sort((a, b) => b.length - a.length)[0];
    if (step === undefined || step === '' || at(value, step) === undefined) break;
    path.push(step);
    rest = rest.slice(bracket.length || `${step}`.length);
  }
  return { path, complete: rest === '' };
}

function describeCause({ field, message = '' }: V1StatusCause): string {
  // The server quotes whole pod templates here.
  const [, value = '', verdict] = /^Invalid value: (.*[}\]"]): ([^"{}]*)$/s.exec(message) ?? [];
  const text = value.length > LONGEST_QUOTED_VALUE ? verdict : message;
  return field && field !== '<nil>' ? `${field}: ${text}` : `${text}`;
}

/** The server's reasons, without the wrapping and the Go syntax around them. */
export function describeCauses(error: ApiError): string {
  const causes = causesOf(error);
  return (causes.length > 0 ? causes.map(describeCause).join('; ') : error.message)
    .replace(/^.*?failed to create typed patch object \([^)]*\): (errors:\s+)?/s, '')
    .replace(/\n\s+(?=\.)/g, '; ')
    .replace(/(^|; )\.(\S+): field not declared in schema/g, '$1unknown field $2')
    .replace(/&value\.\w+\{Value:(.*?)\}(?=;|$)/g, '$1')
    .replace(/^\./, '');
}
