import { createReadStream, lstatSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { isAbsolute, relative, resolve, sep } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { UserError } from '../model/errors.js';
import type { Host } from '../model/host.js';
import { textAt } from '../model/json.js';
import { decodeText } from '../model/text.js';
import { checkFileSize, Limit } from './limits.js';

const REASONS = new Map([
  ['ENOENT', 'it does not exist, or is a link to nothing'],
  ['ENOTDIR', 'it does not exist'],
  ['ELOOP', 'its links go round in a loop'],
  ['EACCES', 'permission is denied'],
  ['EISDIR', 'it is a folder'],
]);

/** A relative path with forward slashes. */
export function pathFrom(folder: string, path: string): string {
  return relative(folder, path).replaceAll(sep, '/');
}

export function isWithin(folder: string, path: string): boolean {
  const relativePath = pathFrom(folder, path);
  return relativePath.split('/')[0] !== '..' && !isAbsolute(relativePath);
}

/** The user's files. Paths are absolute here, and relative in what the user sees. */
export class Workspace {
  readonly root: string;
  private readonly realRoot: string;
  private readonly confined: boolean;

  constructor({ workspace, confined }: Pick<Host, 'workspace' | 'confined'>) {
    this.root = resolve(workspace);
    this.confined = confined;
    this.realRoot = this.access(this.root, () => realpathSync(this.root));
  }

  label(path: string): string {
    const root = [this.root, this.realRoot].find((folder) => isWithin(folder, path));
    return root === undefined ? path : pathFrom(root, path) || '.';
  }

  /** Whether links under `path` must stay in the workspace. A path outside it, which the workflow named, is exempt. */
  confines(path: string): boolean {
    return this.confined && (isWithin(this.root, path) || isWithin(this.realRoot, path));
  }

  /** Follows the links in `path`, which `namedBy` refers to. */
  realPath(path: string, namedBy = path): string {
    const real = this.access(path, () => realpathSync(path));
    if (this.confines(namedBy) && !isWithin(this.realRoot, real)) {
      const how = namedBy === path ? 'is a link that leads' : 'refers to a path';
      throw new UserError(`${this.label(namedBy)} ${how} out of the workspace. Only files inside it are read.`);
    }
    return real;
  }

  async readText(path: string): Promise<string> {
    const stats = this.access(path, () => statSync(path));
    checkFileSize(stats.size);
    // A pipe, as from `<(command)`, has no size, and may have no end.
    const bytes =
      stats.isFIFO() || stats.isCharacterDevice()
        ? await buffer(createReadStream(path, { end: Limit.fileBytes }))
        : this.access(path, () => readFileSync(path));
    return textOf(bytes);
  }

  /** Runs a call to the file system, and turns its failure into a `UserError`. */
  access<T>(path: string, call: () => T): T {
    try {
      return call();
    } catch (error) {
      const code = textAt(error, 'code');
      if (code === undefined) throw error;
      throw new UserError(`Cannot read ${path === this.root ? path : this.label(path)}: ${REASONS.get(code) ?? code}.`);
    }
  }
}

export function textOf(bytes: Uint8Array): string {
  checkFileSize(bytes.length);
  return decodeText(bytes);
}

export function exists(path: string): boolean {
  try {
    return Boolean(lstatSync(path));
  } catch {
    return false;
  }
}
