import { isAbsolute, posix, relative } from 'node:path';
import { isChartArchive } from '../helm/chart.js';
import { isUrl, withoutCredentials } from '../model/url.js';

/** What `helm package` puts between the chart's name and `.tgz`. */
const ARCHIVE_VERSION = /(?<=-)v?\d+\.\d+\.\d+[^/]*(?=\.t(ar\.)?gz$)/i;
/** A step of a path that is a version, with any suffix. */
const FOLDER_VERSION = /(?<=\/)v?\d+\.\d+\.\d+[^/]*(?=\/)/g;
/** `v2`, `1.2` or `1.2.3-rc.1` in a name. */
const VERSION = /(?<![a-z\d])(v\d+(\.\d+)*|\d+(\.\d+)+)([-.]?(alpha|beta|rc|pre)([-.]?\d+)*)?(?![a-z\d])/gi;
/** A commit, or a date or build number as long. */
const COMMIT = /(?<![a-z\d])[\da-f]{7,64}(?![a-z\d])/g;

function withoutVersions(path: string): string {
  return [ARCHIVE_VERSION, FOLDER_VERSION, VERSION, COMMIT].reduce((rest, version) => rest.replace(version, '*'), path);
}

function normalUrlOf(entry: string): string {
  const address = withoutCredentials(entry);
  if (!address.startsWith('http')) return address.replace(/(:[^:/@]+)?(@[^/]+)?$/, '');
  const { origin, pathname } = new URL(address);
  return origin + withoutVersions(pathname);
}

/** Spelt so that two runs that mean the same place agree, whichever version they take from it. It is stored. */
export function normalEntriesOf(entries: string[], workspace: string): string[] {
  return entries
    .filter((entry) => !entry.startsWith('!'))
    .map((entry) => {
      if (isUrl(entry)) return normalUrlOf(entry);
      const path = isAbsolute(entry) ? relative(workspace, entry) : entry;
      const normal = posix.normalize(path.replaceAll('\\', '/')).replace(/(?<=.)\/$/, '');
      return isChartArchive(normal) ? withoutVersions(normal) : normal;
    });
}
