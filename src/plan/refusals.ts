import { ApiError, hasCode, isDenial, isMissingRight, type StatusCause } from '../cluster/api.js';
import { at, isList, isRecord, toJson, type Path } from '../model/json.js';
import { isSecret } from '../model/object.js';
import type { Redactor } from '../model/redactor.js';
import { invalid, type Apply } from './change.js';
import { sourceOfField } from './declaring/directives.js';

const LONGEST_QUOTED_VALUE = 120;

/** The server answers 500 when a manifest does not fit the kind's schema. */
const SCHEMA_FAULT = /failed to (create typed|convert|create manager|merge config)|strict decoding error/;

export function isSchemaFault(error: ApiError): boolean {
  return SCHEMA_FAULT.test(error.message) && !isUnanswered(error);
}

/** The webhook that could not be reached. */
export function unreachableWebhookOf(error: unknown): string | undefined {
  return error instanceof ApiError ? /failed calling webhook "([^"]+)"/.exec(error.message)?.[1] : undefined;
}

/** Whether a webhook stands in the way without having given a verdict. */
export function isUnanswered(error: unknown): error is ApiError {
  return (
    hasCode(error, 400, 500) &&
    /failed calling webhook|conversion webhook for|does not support dry run/.test(error.message)
  );
}

/** Whether the object breaks the rules of its kind. */
export function isValidationFault(error: ApiError): boolean {
  return error.code === 422 && !isDenial(error);
}

/** Whether the error is about the object that was sent, and not about the server or the login. */
export function isRefusal(error: unknown): error is ApiError {
  if (!(error instanceof ApiError)) return false;
  return hasCode(error, 400, 403, 404, 405, 413, 422) || isSchemaFault(error) || isUnanswered(error) || isDenial(error);
}

/** For `.catch`: turns a refusal into undefined. */
export function ignoringRefusal(error: unknown): undefined {
  if (!isRefusal(error)) throw error;
  return undefined;
}

export function isMissingNamespace(error: unknown): error is ApiError {
  return hasCode(error, 404) && error.details.kind === 'namespaces';
}

export function causesOf(error: ApiError): StatusCause[] {
  return isValidationFault(error) ? (error.details.causes ?? []) : [];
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

function describeCause({ field, message = '' }: StatusCause): string {
  // The server quotes whole pod templates here.
  const [, value = '', verdict] = /^Invalid value: (.*[}\]"]): ([^"{}]*)$/s.exec(message) ?? [];
  const text = value.length > LONGEST_QUOTED_VALUE ? verdict : message;
  return field && field !== '<nil>' ? `${field}: ${text}` : `${text}`;
}

export function describeRefusal(error: ApiError, { declared }: Apply, redactor: Redactor): string {
  const causes = causesOf(error);
  const text = (causes.length > 0 ? causes.map(describeCause).join('; ') : error.message)
    .replace(/^.*?failed to create typed patch object \([^)]*\): (errors:\s+)?/s, '')
    .replace(/\n\s+(?=\.)/g, '; ')
    .replace(/(^|; )\.(\S+): field not declared in schema/g, '$1unknown field $2')
    .replace(/&value\.\w+\{Value:(.*?)\}(?=;|$)/g, '$1')
    .replace(/^\./, '');
  if (isMissingRight(error)) return `A right is missing: ${text}`;
  const mayEcho = isSecret(declared.object) || declared.secretFields.length > 0;
  return `The server refuses it: ${mayEcho ? redactor.cleanEcho(text) : text}`;
}

function faultyFieldOf(error: ApiError): string {
  const [, typed, strict] = /(?:\): |errors:\s+)(\.\S+): |unknown field "([^"]+)"/.exec(error.message) ?? [];
  return causesOf(error)[0]?.field ?? typed ?? strict ?? '';
}

/** The change as invalid, at the line of the field that the server names. */
export function refused(apply: Apply, error: ApiError, redactor: Redactor, advice = ''): Apply {
  const { manifest } = apply.declared;
  const { path } = followField(faultyFieldOf(error), manifest.object);
  const message = describeRefusal(error, apply, redactor);
  const source = path.length > 0 ? sourceOfField(manifest, path) : manifest.source;
  return invalid({ ...apply, refusal: error }, advice ? `${message.replace(/\.$/, '')}. ${advice}` : message, source);
}
