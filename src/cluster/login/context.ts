import { readFileSync } from 'node:fs';
import path from 'node:path';
import { UserError } from '../../model/errors.js';
import type { Host } from '../../model/host.js';
import { textAt, type JsonRecord } from '../../model/json.js';
import type { Redactor } from '../../model/redactor.js';
import type { Settings } from '../../model/settings.js';
import { decodeText } from '../../model/text.js';

export interface LoginContext {
  settings: Pick<Settings, 'kubeconfig' | 'context' | 'server' | 'certificateAuthority' | 'oidcAudience'>;
  host: Pick<Host, 'workspace' | 'env' | 'oidcToken' | 'maskCredential'>;
  redactor: Redactor;
  warn: (message: string) => void;
  /** Aborts when the cluster is closed. Not the run's signal: clean-up may still need a fresh credential. */
  closed: AbortSignal;
}

/** A cluster, user or context, with the keys that it has in a kubeconfig. */
export interface Entry {
  /** Each scalar is text. */
  fields: JsonRecord;
  /** The same with its numbers and booleans, for what is passed on to another program. */
  typed?: () => unknown;
  /** What its relative paths start from. */
  folder: string;
  /** For messages: `user "ci" in /home/me/.kube/config`. */
  origin: string;
}

/** What to connect to, and as whom. */
export interface Profile {
  cluster: Entry;
  user: Entry;
  namespace?: string;
}

/** A mask this short would blank ordinary words, and make a runner drop the job's outputs. */
const SHORTEST_MASK = 4;
const SHORTEST_MASKED_LINE = 16;

/** A runner masks each line of a value separately, so a PEM key's header and short lines are left out. */
export function maskCredential({ host, redactor }: LoginContext, value: string | undefined): void {
  const lines = value?.trim().split(/\s*[\r\n]\s*/) ?? [];
  const secret = lines.filter(
    (line) => lines.length === 1 || (line.length >= SHORTEST_MASKED_LINE && !line.startsWith('-----')),
  );
  for (const line of secret) {
    redactor.add(line);
    if (line.length >= SHORTEST_MASK) host.maskCredential(line);
  }
}

export function isSet(flag: unknown): boolean {
  return /^(true|yes|on|y)$/i.test(String(flag));
}

export function homeOf(env: NodeJS.ProcessEnv): string | undefined {
  return env.HOME || env.USERPROFILE;
}

/** No shell stands between a workflow and its inputs, so `~` is expanded here. */
export function inputPath({ host }: LoginContext, value: string): string {
  const expanded = value.replace(/^~(?=[/\\])/, () => homeOf(host.env) ?? '~');
  return path.resolve(host.workspace, expanded);
}

const FILE_ERRORS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EACCES: 'permission was denied',
  EISDIR: 'it is a folder',
};

export function readText(file: string, what: string): string {
  try {
    return decodeText(readFileSync(file));
  } catch (error) {
    const { code = '' } = error as { code?: string };
    // A value that is not a path may be a credential in the wrong field.
    const shown = file.length < 300 && !/[\r\n]/.test(file) ? `, ${file}` : '';
    throw new UserError(
      `Cannot read ${what}${shown}: ${FILE_ERRORS[code] ?? (/^E[A-Z]+$/.test(code) ? code : 'it is not text')}.`,
    );
  }
}

/** The text that a value stands for if it is base64, however it was wrapped. */
export function fromBase64(value: string): string | undefined {
  try {
    return /^[\w+/\s-]+[=\s]*$/.test(value) ? decodeText(Buffer.from(value, 'base64')) : undefined;
  } catch {
    return undefined;
  }
}

/** A value that is PEM, or PEM in base64. */
export function inlinePem(value: string): string | undefined {
  return [value, fromBase64(value)].find((text) => text?.includes('-----BEGIN '));
}

/** What an entry holds in `FIELD-data`, or else in the file that `FIELD` names. */
export function pemOf({ fields, folder, origin }: Entry, field: string): string | undefined {
  const data = textAt(fields, `${field}-data`);
  const file = textAt(fields, field);
  if (!data && !file) return undefined;
  const pem = inlinePem(data || readText(path.resolve(folder, file ?? ''), `the ${field} of the ${origin}`));
  if (!pem) throw new UserError(`The ${field}${data ? '-data' : ''} of the ${origin} is not in PEM format.`);
  return pem;
}
