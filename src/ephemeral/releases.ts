import { load } from 'js-yaml';
import { UserError } from '../model/errors.js';
import { recordAt, textAt } from '../model/json.js';
import { ARCHITECTURE, fetchText, install, published, type Download } from './download.js';

export interface ReleaseUrls {
  /** The list of envtest archives, each with etcd, kube-apiserver and kubectl for Linux or macOS. */
  index: string;
  /** Every program of every Kubernetes release, but servers for Linux only, and no etcd. */
  kubernetes: string;
}

const OFFICIAL: ReleaseUrls = {
  index: 'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml',
  kubernetes: 'https://dl.k8s.io',
};

/** Downloads etcd, kube-apiserver, kubectl and any `extras` into a folder, and gives the version that it chose. */
export async function downloadRelease(
  wanted: string,
  folder: string,
  { signal, sources = OFFICIAL, extras = [] }: { signal: AbortSignal; sources?: ReleaseUrls; extras?: string[] },
): Promise<string> {
  const archives = await listArchives(sources, signal);
  const versions = newestFirst([...archives.keys()]);
  const packed = versions.find((version) => satisfies(version, wanted));
  // Few patch releases have an archive. The others take etcd from another patch release of their minor version.
  const sibling =
    process.platform === 'linux' ? versions.find((other) => satisfies(other, minorOf(wanted))) : undefined;
  const archive = archives.get(packed ?? sibling ?? '');
  if (!archive) {
    const offered = versions.filter((version) => satisfies(version, minorOf(version))).join(', ') || 'none';
    throw new UserError(
      `There is no download of Kubernetes ${wanted} for ${process.platform} on ${ARCHITECTURE}. Versions on offer: ${offered}.`,
    );
  }
  const version = packed ?? wanted;
  const programs = await Promise.all(
    (packed ? extras : ['kube-apiserver', ...extras]).map((program) => {
      const url = `${sources.kubernetes}/v${version}/bin/${process.platform}/${ARCHITECTURE}/${program}`;
      return published(url, `${url}.sha256`, signal);
    }),
  );
  await install(archive, folder, signal, 2);
  for (const program of programs) await install(program, folder, signal);
  return version;
}

async function listArchives(sources: ReleaseUrls, signal: AbortSignal): Promise<Map<string, Download>> {
  const releases = recordAt(load(await fetchText(sources.index, signal)), 'releases');
  const archives = new Map<string, Download>();
  for (const [tag, files] of Object.entries(releases)) {
    const file = `envtest-${tag}-${process.platform}-${ARCHITECTURE}.tar.gz`;
    const url = textAt(files, file, 'selfLink');
    const checksum = textAt(files, file, 'hash');
    if (url && checksum) archives.set(tag.replace(/^v/, ''), { url, checksum });
  }
  return archives;
}

/** `1.34` stands for any of its patch releases, and for no pre-release. Neither has a leading `v`. */
export function satisfies(version: string, wanted: string): boolean {
  return version === wanted || /^(\d+\.\d+)\.\d+$/.exec(version)?.[1] === wanted;
}

export function newestFirst(versions: string[]): string[] {
  return versions.toSorted((a, b) => b.localeCompare(a, 'en', { numeric: true }));
}

function minorOf(version: string): string {
  return version.split('.', 2).join('.');
}
