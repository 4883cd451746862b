import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../../model/errors.js';
import { isWithin, type Workspace } from './workspace.js';

/** A file or folder, by the path that the user knows and by its path without links. */
export interface Place {
  path: string;
  real: string;
  isFolder: boolean;
}

export function placeAt(workspace: Workspace, path: string): Place {
  const real = workspace.realPath(path);
  return { path, real, isFolder: workspace.explaining(path, () => statSync(path)).isDirectory() };
}

export interface Visitor {
  /** Asked before a link is followed, so that a bad link that does not matter is no error. `isFolder` is a guess for a broken one. */
  wants: (path: string, isFolder: boolean) => boolean;
  /** Returns true to enter a folder. */
  visit: (place: Place) => boolean;
}

function leadsToFolder(link: string): boolean {
  try {
    return statSync(link).isDirectory();
  } catch {
    return !/\.\w+$/.test(link);
  }
}

/** Visits what a folder holds, in the order of the names. A folder that two links lead to is entered once. */
export function walk(workspace: Workspace, top: Place, { wants, visit }: Visitor): void {
  const entered = new Set<string>();
  const enter = (folder: Place, ancestors: string[]): void => {
    entered.add(folder.real);
    const entries = workspace.explaining(folder.path, () => readdirSync(folder.path, { withFileTypes: true }));
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = join(folder.path, entry.name);
      const isLink = entry.isSymbolicLink();
      if (!isLink && !entry.isFile() && !entry.isDirectory()) continue;
      const isFolder = isLink ? leadsToFolder(path) : entry.isDirectory();
      if (!wants(path, isFolder)) continue;
      const place = { path, isFolder, real: isLink ? workspace.realPath(path) : join(folder.real, entry.name) };
      if (isLink && ancestors.some((ancestor) => isWithin(place.real, ancestor))) {
        throw new UserError(`${workspace.label(path)} is a link to a folder that holds it, which makes a loop.`);
      }
      if (visit(place) && isFolder && !entered.has(place.real)) enter(place, [...ancestors, place.real]);
    }
  };
  enter(top, [top.real]);
}
