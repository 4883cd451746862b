import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { addAbortSignal, type Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { HttpClient } from '@actions/http-client';
import { Lifetime } from '../cluster/transport/aborts.js';
import { runProgram } from '../model/child-process.js';
import { messageOf, UserError } from '../model/errors.js';

export interface Download {
  url: string;
  /** SHA-256 or SHA-512, in hex. */
  checksum: string;
}

/** How release files spell this machine's architecture. */
export const ARCHITECTURE =
  ({ x64: 'amd64', ppc64: 'ppc64le' } as Record<string, string>)[process.arch] ?? process.arch;

export function fetchText(url: string, signal: AbortSignal): Promise<string> {
  return fetchWith(url, signal, text);
}

/** A file with the checksum that is published for it, either bare or on its line of a list. */
export async function published(url: string, checksumsUrl: string, signal: AbortSignal): Promise<Download> {
  const lines = (await fetchText(checksumsUrl, signal)).trim().split('\n');
  const entries = lines.map((line) => line.trim().split(/\s+/));
  const checksum = entries.find(([, name = basename(url)]) => name === basename(url))?.[0];
  if (!checksum) throw new UserError(`${checksumsUrl} has no checksum for ${basename(url)}.`);
  return { url, checksum };
}

/** Puts a program in `folder`, or an archive's files less `depth` leading folders. Nothing unverified is unpacked. */
export async function install(
  { url, checksum }: Download,
  folder: string,
  signal: AbortSignal,
  depth = 0,
): Promise<void> {
  const file = join(folder, basename(url));
  await rm(file, { force: true });
  await fetchWith(url, signal, (body) => pipeline(body, createWriteStream(file, { mode: 0o755 })));
  const hash = createHash(checksum.length === 128 ? 'sha512' : 'sha256');
  await pipeline(createReadStream(file), hash, { signal });
  const actual = (hash.read() as Buffer).toString('hex');
  if (actual !== checksum) throw new UserError(`${url} has the checksum ${actual}, but should have ${checksum}.`);
  if (!file.endsWith('.tar.gz')) return;
  await runProgram('tar', ['-xzf', file, '-C', folder, `--strip-components=${depth}`], { signal });
  await rm(file);
}

/** The toolkit's client follows redirects, retries a busy server, and obeys the proxy variables. */
async function fetchWith<T>(url: string, signal: AbortSignal, read: (body: Readable) => Promise<T>): Promise<T> {
  const client = new HttpClient('kapply', [], { allowRetries: true, maxRetries: 3 });
  try {
    const { message } = await Lifetime.during([signal], (lifetime) => lifetime.join(() => client.get(url)));
    if (message.statusCode !== 200) throw new Error(`HTTP status ${message.statusCode}`);
    return await read(addAbortSignal(signal, message));
  } catch (error) {
    signal.throwIfAborted();
    throw new UserError(`Cannot download ${url}: ${messageOf(error)}`);
  } finally {
    client.dispose();
  }
}
