import dns, { type LookupAddress } from 'node:dns';
import net from 'node:net';

const TCP_OPTIONS = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 15_000 };
/** The head start of each address over the next, as RFC 8305 recommends. */
const HEAD_START_MS = 250;

/** The resolver's first choice first, then the two families in turn. */
function interleaved(addresses: LookupAddress[]): string[] {
  const preferred = addresses.filter(({ family }) => family === addresses[0]?.family);
  const others = addresses.filter((address) => !preferred.includes(address));
  return addresses.flatMap((_, index) => [preferred[index], others[index]]).flatMap((one) => one?.address ?? []);
}

/**
 * Races the host's addresses, and gives the first socket that connects. Node's own `autoSelectFamily` drops an attempt
 * when it starts the next, so it never reaches a far server whose last address has no route.
 */
export function connectTcp(host: string, port: number, signal: AbortSignal): Promise<net.Socket> {
  return new Promise((resolve, reject) => {
    const pending = new Set<net.Socket>();
    let untried: string[] = [];
    let timer: NodeJS.Timeout | undefined;
    let firstError: Error | undefined;
    const stop = (): void => {
      clearTimeout(timer);
      untried = [];
      for (const socket of pending) socket.destroy();
    };
    const tryNext = (): void => {
      clearTimeout(timer);
      const address = untried.shift();
      if (address === undefined) return;
      const socket = net.connect({ ...TCP_OPTIONS, host: address, port });
      pending.add(socket);
      socket.on('error', (error) => {
        firstError ??= error;
        if (!pending.delete(socket)) return;
        if (pending.size + untried.length === 0) reject(firstError);
        tryNext();
      });
      socket.once('connect', () => {
        pending.delete(socket);
        stop();
        resolve(socket);
      });
      timer = setTimeout(tryNext, HEAD_START_MS);
    };
    signal.addEventListener('abort', () => {
      stop();
      reject(signal.reason);
    });
    // As Node does, this leaves out a family in which the machine has no address.
    dns.lookup(host, { all: true, hints: process.platform === 'win32' ? 0 : dns.ADDRCONFIG }, (error, addresses) => {
      if (error) return reject(error);
      if (signal.aborted) return;
      untried = interleaved(addresses);
      tryNext();
    });
  });
}
