// Resources that run to an end, and statuses that have the shape of a Job's.
import { at, isList, numberAt, type JsonRecord } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { counted } from '../../model/text.js';
import { failed, progressing, ready, type Health } from '../health.js';
import { conditionOf } from '../status.js';
import { hasEnded, type Part } from './parts.js';

export function isScheduled(object: KubeObject): boolean {
  return /Cron|Schedule|Scaled/.test(object.kind) || at(object, 'spec', 'schedule') !== undefined;
}

const RUN_KINDS =
  /(Run|Job|Workflow|(Backup|Restore)(Session)?|Migration|Experiment|Build|Execution|Operation|OpsRequest|Upload|Download)$/;

export function runsToAnEnd(object: KubeObject): boolean {
  return RUN_KINDS.test(object.kind) && !isScheduled(object);
}

/** These words say that a service is well, and that a run is not over. */
export function isUnderWay(object: KubeObject, state: string): boolean {
  return runsToAnEnd(object) && /^(running|created|accepted|started)$/i.test(state);
}

/** A service may call its last change a success too, so there must be some other sign of a run. */
export function hasSucceeded(object: KubeObject, phases: { value: string }[]): boolean {
  const byPhase = phases.some(({ value }) => /^(succeed(ed)?|success(ful)?|completed?|finished)$/i.test(value));
  const byCondition = ['Succeeded', 'Complete'].some((type) => conditionOf(object, type));
  const isRun = runsToAnEnd(object) || hasEnded(object.status) || at(object.status, 'succeeded') !== undefined;
  return isRun ? byPhase || byCondition : byPhase && conditionOf(object, 'Successful') !== undefined;
}

function countOf(status: JsonRecord, field: string): number | undefined {
  const value = status[field];
  return isList(value) ? value.length : numberAt(status, field);
}

/** For a status with no verdict of its own. A failed pod may be tried again, so only the end of the run is evidence. */
export function jobSignals(object: KubeObject, { status, spec }: Part): Health[] {
  const counts = ['active', 'succeeded', 'failed'].map((field) => countOf(status, field));
  const isOver = hasEnded(status);
  const hasStarted = Boolean(status.startTime);
  const clues = counts.filter((count) => count !== undefined).length + Number(hasStarted) + Number(runsToAnEnd(object));
  if (clues < 2 || isScheduled(object)) return [];

  const [active = 0, succeeded = 0, failures = 0] = counts;
  const completions = numberAt(spec, 'completions') ?? numberAt(status, 'desired') ?? 1;
  if (active === 0 && succeeded >= completions) return [ready()];
  const message = `${succeeded} of ${counted(completions, 'pod')} completed${failures > 0 ? `, ${failures} failed` : ''}.`;
  if (active === 0 && failures > (isOver ? 0 : (numberAt(spec, 'backoffLimit') ?? Infinity))) return [failed(message)];
  return [isOver ? ready() : progressing(message)];
}
