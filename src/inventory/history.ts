import type { Runner } from '../model/host.js';
import type { RunCondition, RunCounts, RunRecord } from '../model/run-record.js';
import { listed } from '../model/words.js';
import type { History, LastDeploy } from './inventory.js';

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
export function deployRecord(runner: Runner, entries: string[]): LastDeploy {
  let room = MOST_MANIFEST_CHARACTERS;
  return { ...runner, manifests: entries.filter((entry) => (room -= entry.length + 3) >= 0) };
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

function isOtherRepository(last: Runner, runner: Runner): boolean {
  return (
    last.repositoryId !== undefined && runner.repositoryId !== undefined && last.repositoryId !== runner.repositoryId
  );
}

/** Why a run that started before the last deploy may not write. */
export function outdatedRefusal({ lastWorkflow: last }: History, runner: Runner): string | undefined {
  if (!last?.runId || !runner.runId || isOtherRepository(last, runner)) return undefined;
  if (BigInt(runner.runId) >= BigInt(last.runId)) return undefined;
  return (
    `This run (${runner.runId}) is outdated: the newer ${describeRunner(last)} has already deployed this inventory. ` +
    'To go back, start a new run for the old commit; a re-run keeps its old ID.'
  );
}

const SHARED_NAME_ADVICE =
  'Give this deploy an inventory of its own, or set inventory-policy: AdoptAll to take that one over.';

export function otherRepositoryRefusal({ lastWorkflow: last }: History, runner: Runner): string | undefined {
  if (!last || !isOtherRepository(last, runner)) return undefined;
  return `This inventory belongs to another repository, ${last.repository} (ID ${last.repositoryId}). ${SHARED_NAME_ADVICE}`;
}

/** Why a run that would delete objects looks like another deploy under the same inventory name. */
export function otherManifestsRefusal({ lastDeploy: last }: History, manifests: string[]): string | undefined {
  if (!last || manifests.some((entry) => last.manifests.includes(entry))) return undefined;
  return (
    `This run would delete objects that were deployed from ${listed(last.manifests)}, but its manifests are ` +
    `${listed(manifests)}. ${SHARED_NAME_ADVICE} If the files have only moved, set it for this one run.`
  );
}
