import type { Runner } from '../model/host.js';
import type { RunCondition, RunCounts, RunRecord } from '../model/run-record.js';
import type { LastDeploy, Origin } from './inventory.js';

/** The record shares 256 KiB of annotations with the rest of the inventory. */
const LONGEST_FAILURE_MESSAGE = 4000;
const MOST_MANIFEST_CHARACTERS = 10_000;

const RUNNING: RunCondition = { type: 'Running', status: 'True', reason: 'Running', message: 'Running reconciliation' };

export function describeRunner({ actor, repository, runId, runUrl }: Runner): string {
  return runId ? `run ${runId} of ${repository}${runUrl ? ` (${runUrl})` : ''}` : `${actor} outside a workflow`;
}

export function startedRecord(runner: Runner, command: string): RunRecord {
  return { ...runner, command, startedAt: new Date().toISOString(), conditions: [RUNNING] };
}

/** A shell's glob can give thousands of entries. The first of them are enough to know the deploy again. */
export function deployRecord(runner: Runner, { manifests, namespace }: Origin): LastDeploy {
  let room = MOST_MANIFEST_CHARACTERS;
  return { ...runner, namespace, manifests: manifests.filter((entry) => (room -= entry.length + 3) >= 0) };
}

/** `failures` holds one message for each thing that went wrong. */
export function finishedRecord(
  started: RunRecord,
  counts: Omit<RunCounts, 'completion'>,
  failures: string[],
): RunRecord {
  const result = { ...counts, completion: new Date().toISOString().replace('Z', '') };
  const message = failures.join('\n').slice(0, LONGEST_FAILURE_MESSAGE);
  const conditions: RunCondition[] =
    failures.length === 0
      ? [{ ...RUNNING, reason: 'Successful', message: 'Awaiting next reconciliation', result }]
      : [
          { type: 'Failure', status: 'True', reason: 'Failed', message, result },
          { ...RUNNING, status: 'False' },
        ];
  return { ...started, conditions };
}

export function isUnfinished({ conditions }: RunRecord): boolean {
  return conditions.some(({ status, reason }) => status === 'True' && reason === 'Running');
}
