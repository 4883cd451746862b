/** `1.34` stands for any of its patch releases, and for no pre-release. Neither has a leading `v`. */
export function satisfies(version: string, wanted: string): boolean {
  return version === wanted || /^(\d+\.\d+)\.\d+$/.exec(version)?.[1] === wanted;
}

export function newestFirst(versions: string[]): string[] {
  return versions.toSorted((a, b) => b.localeCompare(a, 'en', { numeric: true }));
}

export function minorOf(version: string): string {
  return version.split('.', 2).join('.');
}
