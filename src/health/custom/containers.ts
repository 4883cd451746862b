// A container's state that a status has copied from a pod.
import { isRecord, numberAt, textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { failed, progressing, ready, sentence, type Health } from '../health.js';
import type { Part } from './parts.js';
import { runsToAnEnd } from './runs.js';
import { meaningOf } from './vocabulary.js';

export function hasCompleted({ status: { terminated } }: Part): boolean {
  return isRecord(terminated) && !terminated.exitCode && (textAt(terminated, 'reason') ?? 'Completed') === 'Completed';
}

export function containerSignals(object: KubeObject, part: Part): Health[] {
  const { status } = part;
  const { waiting, running, terminated } = status;
  const judge = (isFailure: boolean, lead: string, state: unknown): Health[] => {
    const reason = textAt(state, 'reason');
    const message = sentence(`Its container ${lead}${reason ? ` (${reason})` : ''}`, textAt(state, 'message'));
    return [isFailure ? failed(message) : progressing(message)];
  };
  const hasFailed = (state: unknown): boolean => meaningOf(textAt(state, 'reason') ?? '') === 'failed';

  if (isRecord(waiting)) return judge(hasFailed(waiting), 'is waiting', waiting);
  if (hasCompleted(part)) return [ready()];
  if (isRecord(terminated)) return judge(true, `exited with code ${numberAt(terminated, 'exitCode') ?? 0}`, terminated);
  if (status.ready === false && isRecord(status.state) && status.state.running)
    return [progressing('Its container is running but not ready.')];
  if (!isRecord(running)) return [];
  return [runsToAnEnd(object) ? progressing('Its container is still running.') : ready()];
}
