// What a spec asks for, in the fields that operators have taken over from the built-in workloads.
import { at, isList, numberAt, recordAt, type JsonRecord } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { subjectOf } from './parts.js';
import { anyOf, wordsOf } from './vocabulary.js';

export const STOPPED = anyOf('paused? suspend(ed)? hibernated? stop(ped)? shutdown halted (powered_)?off');

function fieldsIn(holder: unknown, depth: number): [string, unknown][] {
  const fields = Object.entries(recordAt(holder));
  return depth === 0 ? fields : [...fields, ...fields.flatMap(([, value]) => fieldsIn(value, depth - 1))];
}

function statesIn(spec: unknown): string[] {
  return fieldsIn(spec, 1).flatMap(([field, value]) =>
    typeof value === 'string' && /\b(state|phase|run strategy)$/.test(wordsOf(field)) ? wordsOf(value) : [],
  );
}

/** True when the spec names this very state, as in `job.state: suspended`. */
export function asksForState({ spec }: KubeObject, state: string): boolean {
  return statesIn(spec).includes(wordsOf(state));
}

/** A flag such as `paused` or `suspend`. The controller may then leave the status as it was. */
export function asksToPause({ spec }: KubeObject): boolean {
  return fieldsIn(spec, 0).some(([field, value]) => value === true && /^[a-z]+$/.test(field) && STOPPED.test(field));
}

/** As in `running: false` or `job.state: suspended`. */
export function asksToStop({ spec }: KubeObject): boolean {
  return at(spec, 'running') === false || statesIn(spec).some((state) => STOPPED.test(state));
}

/** The number of replicas is then up to something else than the spec. */
export function isAutoscaled(spec: JsonRecord): boolean {
  return Object.entries(spec).some(([field, value]) => {
    const isOff = !value || at(value, 'enabled') === false || at(value, 'disabled') === true;
    return /autoscal|^(hpa|maxReplicas)/i.test(field) && !isOff;
  });
}

function countIn(holder: unknown, ...fields: string[]): number | undefined {
  return fields.map((field) => numberAt(holder, field)).find((count) => count !== undefined);
}

/** How many the spec wants of `subject`, such as `worker`, or of its own replicas if that is empty. */
export function wantedOf(spec: JsonRecord, subject: string): number | undefined {
  if (isAutoscaled(spec)) return undefined;
  if (!subject) return countIn(spec, 'replicas', 'replicaCount');
  for (const [field, value] of Object.entries(spec)) {
    if (subjectOf(field).replace(/ (replica|count|set|pool|group)$/, '') !== subject) continue;
    if (typeof value === 'number') return value;
    const counts = (isList(value) ? value : [value]).map(
      (set) => wantedOf(recordAt(set), '') ?? numberAt(set, 'count'),
    );
    if (counts.length > 0 && counts.every((count) => count !== undefined)) return counts.reduce((a, b) => a + b);
  }
  return undefined;
}

/** These may also mean something else, such as gigabytes, so they count only where nothing else gives a number. */
export function likelyWantedOf(spec: JsonRecord): number | undefined {
  return isAutoscaled(spec) ? undefined : countIn(spec, 'replicas', 'instances', 'members', 'size', 'count');
}

/** With shards, `replicas` is the number in each. */
export function isSharded(spec: JsonRecord): boolean {
  return Object.keys(spec).some((field) => /shard/i.test(field));
}

/** How many of `wanted` replicas the update strategy leaves on the old revision. */
export function leftOutdated(spec: JsonRecord, wanted: number): number {
  const strategies = Object.entries(spec).filter(([field]) => /strategy/i.test(field));
  const fields = fieldsIn(Object.fromEntries(strategies), 2).filter(([, value]) => typeof value !== 'object');
  const counts = fields.map(([field, value]) => {
    if (value === 'OnDelete' || (field === 'paused' && value === true)) return Infinity;
    if (field !== 'partition') return 0;
    return typeof value === 'string' && value.endsWith('%')
      ? Math.ceil((wanted * parseInt(value)) / 100)
      : Number(value);
  });
  return Math.max(0, ...counts.filter((count) => !Number.isNaN(count)));
}
