// The records inside a status that describe the present, each with the part of the spec that it answers.
import { at, formatPath, isList, isRecord, recordAt, textAt, type JsonRecord, type Path } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { anyOf, SWITCHED_OFF, wordsOf } from './vocabulary.js';

export interface Part {
  /** From the status. A list's item goes by its name, if it has one. */
  path: Path;
  status: JsonRecord;
  spec: JsonRecord;
  /** The record or list that it is in. */
  holder?: unknown;
  /** It is one of the pieces that the object consists of, and not merely something that its controller knows of. */
  isComponent: boolean;
}

/** The status itself comes first. */
export type Parts = [Part, ...Part[]];

const MAX_DEPTH = 6;

/** Fields about the past, about what is wanted, about a cloud's own record, or that other rules read. */
const NOT_THE_PRESENT = anyOf(`
  ^last ^latest_(run|job|backup) previous prior old past recent history histories events attempts revisions backups
  snapshots runs ^desired ^target ^next spec template config(uration)? metadata labels annotations at_provider conditions
`);
const COMPONENTS = anyOf(`
  components? members? nodes? instances? pods? replicas? shards? pools? containers? tasks? workloads? deployments?
  stateful_?sets? daemon_?sets? services? child(ren)? aggregated environments? model ^health
`);
/** These only wrap what is said of the object itself, or of a set of its parts. */
const WRAPPER = /^(|components?|deployment|stateful ?set|daemon ?set|workload|scale|replicas?|job|v\d\w*( beta\d)?)$/;

/** `workerStatuses`, `workers` and `workerSpec` are all about the same thing. */
export function subjectOf(field: string): string {
  return wordsOf(field)
    .replace(/ ?\b(status|statuses|state|states|spec|specs|info)$/, '')
    .replace(/s$/, '');
}

function specFor(step: string, spec: unknown): unknown {
  if (isList(spec)) return spec.find((item) => textAt(item, 'name') === step);
  const subject = subjectOf(step);
  const find = (holder: unknown): unknown =>
    Object.entries(recordAt(holder)).find(
      ([field, value]) => typeof value === 'object' && subjectOf(field) === subject,
    )?.[1];
  return find(spec) ?? find(at(spec, 'components')) ?? (WRAPPER.test(subject) ? spec : undefined);
}

export function hasEnded(status: unknown): boolean {
  return Object.entries(recordAt(status)).some(
    ([field, value]) => /^(complet|finish|end)[a-z]*(Time|Time[sS]tamp|At)$/.test(field) && value,
  );
}

/** An item of a list that has ended, such as a past upgrade, is history whatever the list is called. */
function childrenOf(value: unknown): [string | number, unknown][] {
  if (!isList(value)) return Object.entries(recordAt(value)).filter(([field]) => !NOT_THE_PRESENT.test(wordsOf(field)));
  return value.flatMap((item, index) => (hasEnded(item) ? [] : [[textAt(item, 'name') ?? index, item]]));
}

function isSwitchedOff(status: unknown, spec: unknown): boolean {
  const state = ['phase', 'state', 'status'].map((field) => textAt(status, field)).find(Boolean) ?? '';
  const hasFlag = [status, spec].some((each) => at(each, 'enabled') === false || at(each, 'disabled') === true);
  return (
    hasFlag ||
    SWITCHED_OFF.test(wordsOf(state)) ||
    (spec === undefined && /^not (installed|configured)$/.test(wordsOf(state)))
  );
}

function partsIn(holder: unknown, holderSpec: unknown, path: Path, isInComponent: boolean): Part[] {
  return (path.length < MAX_DEPTH ? childrenOf(holder) : []).flatMap(([step, status]) => {
    if (typeof status !== 'object') return [];
    const spec = specFor(`${step}`, holderSpec);
    if (isSwitchedOff(status, spec === holderSpec ? undefined : spec)) return [];
    const isComponent = isInComponent || (path.length === 0 && COMPONENTS.test(wordsOf(`${step}`)));
    const inner = partsIn(status, spec, [...path, step], isComponent);
    return isRecord(status)
      ? [{ path: [...path, step], status, spec: recordAt(spec), holder, isComponent }, ...inner]
      : inner;
  });
}

export function partsOf(object: KubeObject): Parts {
  const [status, spec] = [recordAt(object, 'status'), recordAt(object, 'spec')];
  return [{ path: [], status, spec, isComponent: false }, ...partsIn(status, spec, [], false)];
}

/** Says which part a sentence is about. */
export function about({ path }: Part, message: string): string {
  return path.length === 0 || !message ? message : `In ${formatPath(['status', ...path])}: ${message}`;
}
