import type { IncomingHttpHeaders } from 'node:http';

import type { Lifetime } from './aborts.js';
import { Silence } from './retry.js';
import type { Outgoing, Wire } from './wire.js';

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
  /** The request was sent more than once, and another copy may yet be carried out. */
  wasResent?: boolean;
}

interface ExchangeOptions {
  lifetime: Lifetime;
  /** How long the reply may stay quiet. */
  limit: number;
  /** How long the reply is still awaited after an abort. */
  grace?: number;
  onData?: () => void;
  onHead?: (status: number, headers: IncomingHttpHeaders) => void;
  /** Gets the body of a 200 as it comes. A stream that breaks has then merely ended. */
  stream?: (chunk: Buffer) => void;
}

/** Sends a request once. */
export async function exchange(wire: Wire, request: Outgoing, options: ExchangeOptions): Promise<Reply> {
  const { lifetime, limit, grace, onData, onHead, stream } = options;
  const reply: Reply = { status: 0, headers: {}, text: '' };
  const chunks: Buffer[] = [];
  const isStreaming = (): boolean => stream !== undefined && reply.status === 200;
  let timer: NodeJS.Timeout | undefined;
  await lifetime
    .run<void>((end, reject) => {
      const fail = (error: unknown): void => (isStreaming() ? end() : reject(error));
      const cancel = wire.send(request, {
        head(status, headers) {
          reply.status = status;
          reply.headers = headers;
          onHead?.(status, headers);
        },
        data(chunk) {
          timer?.refresh();
          onData?.();
          if (isStreaming()) stream?.(chunk);
          else chunks.push(chunk);
        },
        end,
        fail,
      });
      timer = setTimeout(() => {
        fail(new Silence(limit));
        cancel();
      }, limit);
      return cancel;
    }, grace)
    .finally(() => clearTimeout(timer));
  let body = Buffer.concat(chunks.splice(0));
  if (reply.headers['content-encoding'] === 'gzip') body = (await import('node:zlib')).gunzipSync(body);
  reply.text = body.toString();
  return reply;
}
