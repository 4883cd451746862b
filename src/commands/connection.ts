import type { Cluster } from '../cluster/api.js';
import { connect } from '../cluster/connect.js';
import type { Emit } from '../model/events.js';
import type { Host } from '../model/host.js';
import type { Redactor } from '../model/redactor.js';
import type { Settings } from '../model/settings.js';

export interface Run {
  settings: Settings;
  host: Host;
  emit: Emit;
  redactor: Redactor;
  /** Stops the work. */
  signal: AbortSignal;
  /** Follows `signal` after a moment, and bounds the clean-up. */
  cleanupSignal: AbortSignal;
  /** Follows `cleanupSignal`, and bounds the freeing of the lock. */
  unlockSignal: AbortSignal;
  stop: (reason: unknown) => void;
}

export interface Connected extends Run {
  cluster: Cluster;
  /** For objects that name none. */
  namespace: string;
  /** The manifests are the target branch's, while the inputs were written for the pull request's. */
  isBase?: boolean;
}

export async function withConnection<T>(run: Run, work: (connected: Connected) => Promise<T>): Promise<T> {
  const { settings, host, redactor, signal, emit } = run;
  const cluster = await connect({
    settings,
    host,
    redactor,
    signal,
    warn: (message) => emit({ type: 'warning', message }),
  });
  try {
    // Asked now, so that the answer travels while the files are read. Whoever needs it meets any error.
    cluster.discover().catch(() => undefined);
    return await work({ ...run, cluster, namespace: settings.namespace ?? cluster.defaultNamespace ?? 'default' });
  } finally {
    cluster.close();
  }
}
