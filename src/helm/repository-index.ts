// The `index.yaml` of a chart repository: https://helm.sh/docs/topics/chart_repository/#the-index-file
import { FAILSAFE_SCHEMA, load } from 'js-yaml';
import { checkDocumentSize } from '../files/limits.js';
import { at, isRecord, listAt, textAt } from '../model/json.js';

export interface ChartVersion {
  version: string;
  /** It may be relative to the repository. */
  url: string;
}

/**
 * The index with only one chart in it. A public index may have a million lines, which would take seconds and
 * hundreds of megabytes to parse. An index in flow style, or with aliases, cannot be cut by its indentation.
 */
function cutTo(name: string, text: string): string {
  const entries = /^entries:[ \t]*\r?\n(?=( +)[\w"'])/m.exec(text);
  if (!entries) return text;
  const rest = text.slice(entries.index + entries[0].length);
  const keys = [...rest.matchAll(new RegExp(`^(?:${entries[1]})?["']?(\\w[^\\s"':]*)`, 'gm'))];
  const index = keys.findIndex(([line, key]) => key === name && line.startsWith(' '));
  if (index < 0) return 'entries: {}';
  const section = rest.slice(keys[index]?.index, keys[index + 1]?.index);
  return /[:-] \*\w+\r?$/m.test(section) ? text : `entries:\n${section}`;
}

function parse(name: string, text: string): unknown {
  if (/^\s*\{\s*"/.test(text)) return JSON.parse(text);
  const yaml = cutTo(name, text);
  checkDocumentSize(yaml);
  // This schema knows only text, so the version 1.10 stays as it is.
  return load(yaml, { schema: FAILSAFE_SCHEMA, json: true });
}

/** The versions of a chart, or undefined if the text is no index. */
export function versionsIn(text: string, name: string): ChartVersion[] | undefined {
  let index: unknown;
  try {
    index = parse(name, text);
  } catch {
    return undefined;
  }
  if (!isRecord(at(index, 'entries'))) return undefined;
  return listAt(index, 'entries', name)
    .map((entry) => ({ version: textAt(entry, 'version') ?? '', url: textAt(entry, 'urls', 0) ?? '' }))
    .filter(({ version, url }) => version && url);
}

/** As in Helm, `1.2.0` also finds `v1.2.0`, `1.2` and `1.2.0+build`, unless a version is spelt just so. */
export function findVersion(versions: ChartVersion[], wanted: string): ChartVersion | undefined {
  const plain = (version: string): string =>
    version.replace(
      /^v?(\d+)(\.\d+)?(\.\d+)?/,
      (_, major: string, minor = '.0', patch = '.0') => `${major}${minor}${patch}`,
    );
  return (
    versions.find(({ version }) => version === wanted) ??
    versions.find(({ version }) => [plain(version), plain(version).replace(/\+.*/, '')].includes(plain(wanted)))
  );
}
