import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../model/errors.js';
import { isWithin, type Workspace } from './workspace.js';

/** A file or folder, by the path that the user knows and by its path without links. */
export interface Location {
  path: string;
  real: string;
  isFolder: boolean;
}

export function locate(workspace: Workspace, path: string): Location {
  const real = workspace.realPath(path);
  return { path, real, isFolder: workspace.access(path, () => statSync(path)).isDirectory() };
}

interface Visitor {
  /** Called before a link is followed, so an unwanted bad link is no error. For a broken link `isFolder` is a guess. */
  wants: (path: string, isFolder: boolean) => boolean;
  /** Returns true to enter a folder. */
  visit: (location: Location) => boolean;
}

function leadsToFolder(link: string): boolean {
  try {
    return statSync(link).isDirectory();
  } catch {
    return !/\.\w+$/.test(link);
  }
}

/** Visits what a folder holds, in the order of the names. A folder that two links lead to is entered once. */
export function walk(workspace: Workspace, top: Location, { wants, visit }: Visitor): void {
  const entered = new Set<string>();
  const enter = (folder: Location, ancestors: string[]): void => {
    entered.add(folder.real);
    const entries = workspace.access(folder.path, () => readdirSync(folder.path, { withFileTypes: true }));
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = join(folder.path, entry.name);
      const isLink = entry.isSymbolicLink();
      if (!isLink && !entry.isFile() && !entry.isDirectory()) continue;
      const isFolder = isLink ? leadsToFolder(path) : entry.isDirectory();
      if (!wants(path, isFolder)) continue;
      const location = { path, isFolder, real: isLink ? workspace.realPath(path) : join(folder.real, entry.name) };
      if (isLink && ancestors.some((ancestor) => isWithin(location.real, ancestor))) {
        throw new UserError(`${workspace.label(path)} is a link to a folder that holds it, which makes a loop.`);
      }
      if (visit(location) && isFolder && !entered.has(location.real)) enter(location, [...ancestors, location.real]);
    }
  };
  enter(top, [top.real]);
}
