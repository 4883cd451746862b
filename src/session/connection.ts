import type { Cluster } from '../cluster/api.js';
import { connect, type ConnectOptions } from '../cluster/connect.js';
import type { Emit } from '../model/events.js';
import type { Host } from '../model/host.js';
import type { Redactor } from '../model/redactor.js';
import type { Settings } from '../model/settings.js';

/** What every command starts from. */
export interface Run {
  settings: Settings;
  host: Host;
  emit: Emit;
  redactor: Redactor;
  /** Aborts on a cancellation, and at the input `timeout`. */
  signal: AbortSignal;
}

/** Logs in, and closes the connection however `work` ends. */
export async function withConnection<T>(
  { host, redactor, signal, emit }: Run,
  login: ConnectOptions['settings'],
  work: (cluster: Cluster) => Promise<T>,
): Promise<T> {
  const warn = (message: string): void => emit({ type: 'warning', message });
  const cluster = await connect({ settings: login, host, redactor, signal, warn });
  try {
    // Asked now, so that the answer travels while the files are read. Whoever needs it meets any error.
    cluster.discover().catch(() => undefined);
    return await work(cluster);
  } finally {
    cluster.close();
  }
}
