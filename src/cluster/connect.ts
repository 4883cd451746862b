import { UserError } from '../model/errors.js';
import type { Settings } from '../model/settings.js';
import type { Cluster } from './api.js';
import { Client } from './client.js';
import type { LoginContext } from './login/context.js';
import { logIn } from './login/login.js';
import { Transport } from './transport/transport.js';
import { TIMING, type Timing } from './transport/wire.js';

/** Enough to keep a server busy across a slow link, and leaves room on one connection for watches. */
const DEFAULT_MAX_REQUESTS = 64;

export interface ConnectOptions extends Omit<LoginContext, 'closed'> {
  settings: LoginContext['settings'] & Pick<Settings, 'maxRequests'>;
  signal: AbortSignal;
  timing?: Partial<Timing>;
}

/** Returns without waiting for the network. The handshake and any login plugin start at once, side by side. */
export async function connect({ settings, host, redactor, signal, warn, timing }: ConnectOptions): Promise<Cluster> {
  const closing = new AbortController();
  const closed = closing.signal;
  const login = await logIn({ settings, host, redactor, warn, closed });
  const maxRequests = settings.maxRequests || DEFAULT_MAX_REQUESTS;
  const transport = new Transport({ login, maxRequests, timing: { ...TIMING, ...timing }, signal, closed, warn });
  return new Client(transport, () => closing.abort(new UserError('The connection to the cluster is closed.')));
}
