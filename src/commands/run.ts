import { setMaxListeners } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { formatDuration } from '../model/duration.js';
import { Interrupted, messageOf, UserError } from '../model/errors.js';
import type { Emit, Event, Outcome } from '../model/events.js';
import type { Host } from '../model/host.js';
import { Redactor } from '../model/redactor.js';
import type { Settings } from '../model/settings.js';
import { withConnection, type Run } from './connection.js';
import { redacted } from './redacted.js';

/** The runner kills a cancelled step soon, and the report must be written before that. */
const CLEANUP_MS = 2500;
/** A save of the inventory that hangs must leave time to free the lock. */
const UNLOCK_MS = CLEANUP_MS + 750;

function endingOf(error: unknown): Event {
  const outcome = error instanceof Interrupted ? error.outcome : 'failed';
  if (error instanceof UserError)
    return { type: 'finished', outcome, error: { message: error.message, source: error.source } };
  const detail = (error as Partial<Error> | undefined)?.stack ?? messageOf(error);
  return {
    type: 'finished',
    outcome,
    error: { message: `kapply met a fault of its own. Please report it: ${detail}` },
  };
}

async function dispatch(run: Run): Promise<Outcome> {
  const { settings, host } = run;
  if (settings.cluster === 'ephemeral') return (await import('./ephemeral.js')).withEphemeralCluster(run);
  if (host.fromFork && !settings.allowForks) {
    throw new UserError(
      'This pull request comes from a fork, so nothing was checked against the live cluster. Set cluster: ephemeral ' +
        'for a preview that needs no credentials, or allow-forks: true to let forks reach the cluster.',
    );
  }
  return withConnection(run, async (connected) => {
    // Most of the program is loaded only now, while the handshake is on its way.
    await nextTurn();
    return (await import('./perform.js')).perform(connected);
  });
}

/** Runs one command. It never rejects: its last event, `finished`, says how it went. */
export async function runCommand(
  settings: Settings,
  host: Host,
  report: Emit,
  cancellation: AbortSignal,
): Promise<void> {
  const [work, cleanup, unlock] = [new AbortController(), new AbortController(), new AbortController()];
  setMaxListeners(0, work.signal, cleanup.signal);
  const stop = (reason: unknown): void => {
    if (work.signal.aborted) return;
    work.abort(reason);
    const tooSlow = new UserError('The cluster did not answer in time.');
    setTimeout(() => cleanup.abort(tooSlow), CLEANUP_MS).unref();
    setTimeout(() => unlock.abort(tooSlow), UNLOCK_MS).unref();
  };
  if (cancellation.aborted) stop(cancellation.reason);
  cancellation.addEventListener('abort', () => stop(cancellation.reason));
  const timedOut = new Interrupted(
    'timed-out',
    `The run was stopped after ${formatDuration(settings.timeout)}, its timeout.`,
  );
  const deadline = settings.timeout > 0 ? setTimeout(() => stop(timedOut), settings.timeout) : undefined;

  const redactor = new Redactor();
  for (const secret of [settings.githubToken ?? '', ...Object.values(settings.secretVars ?? {})]) redactor.add(secret);
  let finished = false;
  const emit: Emit = (event) => {
    if (!finished) report(redacted(event, redactor));
  };
  try {
    const outcome = await dispatch({
      settings,
      host,
      emit,
      redactor,
      signal: work.signal,
      cleanupSignal: cleanup.signal,
      unlockSignal: unlock.signal,
      stop,
    });
    emit({ type: 'finished', outcome });
  } catch (error) {
    emit(endingOf(work.signal.aborted ? work.signal.reason : error));
  } finally {
    finished = true;
    clearTimeout(deadline);
    work.abort();
  }
}
