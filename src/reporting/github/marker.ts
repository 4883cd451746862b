import { digestOf } from '../../model/json.js';
import type { Result } from '../../model/result.js';
import type { Workflow } from './workflow.js';

/** The hidden first line of a comment: what it is about, and which run wrote it. */
export interface Marker extends Pick<Workflow, 'step' | 'run'> {
  /** A digest of the server and the inventory, or `NO_TARGET`. */
  target: string;
}

/** For a run that failed before it knew its cluster. Its comment belongs to the workflow's step instead. */
const NO_TARGET = 'none';

export function markerOf({ server, inventory }: Result, { step, run }: Workflow): Marker {
  return { target: server ? digestOf([server, inventory.namespace, inventory.name]) : NO_TARGET, step, run };
}

export function formatMarker({ target, step, run }: Marker): string {
  return `<!-- kapply target=${target} step=${step} run=${run.id}.${run.attempt} -->`;
}

/** A marker counts only at the very start, where neither a manifest's text nor a quoting reply can put one. */
export function parseMarker(body: string): Marker | undefined {
  const [, target, step = '', id = '', attempt] =
    /^<!-- kapply target=(\w+) step=(\w+) run=(\d+)\.(\d+) -->/.exec(body) ?? [];
  return target ? { target, step, run: { id: BigInt(id), attempt: Number(attempt) } } : undefined;
}

export function isNewer({ run }: Marker, { run: other }: Marker): boolean {
  return run.id === other.id ? run.attempt > other.attempt : run.id > other.id;
}

/** Whether the comment with the marker `found` is the one that this run's report belongs in. */
export function isSameThread(found: Marker, own: Marker): boolean {
  if (found.target !== NO_TARGET) return found.target === own.target;
  // The jobs of a matrix share a step, so only a later run may overwrite the comment of an early failure.
  return found.step === own.step && (own.target === NO_TARGET || isNewer(own, found));
}
