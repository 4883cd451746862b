import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cacheFolder, givenAssets } from '../src/ephemeral/binaries.js';
import { ARCHITECTURE, downloadRelease, install, published } from '../src/ephemeral/download.js';

const KUBERNETES = '1.34.3';
const HELM = '4.2.0';
const KUSTOMIZE = '5.8.1';
const ACTIONLINT = '1.7.12';
const CONTROLLERS = ['kube-controller-manager', 'kube-scheduler'];

/** The folder with the bed's programs in the version that KUBERNETES_VERSION names, installed first if need be. */
export async function ensureTools(): Promise<string> {
  const wanted = process.env.KUBERNETES_VERSION?.replace(/^v/, '') || undefined;
  const given = await givenAssets(process.env, ['etcd', 'kube-apiserver', 'kubectl', ...CONTROLLERS], wanted);
  if (given) return given;

  const version = wanted ?? KUBERNETES;
  const prefix = join(cacheFolder(process.env), 'testbed', version);
  const tools = join(prefix, 'bin');
  // A conda environment cannot be built elsewhere and moved, so a marker tells a whole one from an interrupted one.
  const marker = join(prefix, 'complete');
  if (existsSync(marker)) return tools;

  console.error(`Installing Kubernetes ${version} and its tools in ${prefix}`);
  rmSync(prefix, { recursive: true, force: true });
  if (spawnSync('micromamba', ['--version']).status === 0) installFromConda(version, prefix);
  else await installFromReleases(version, tools);
  writeFileSync(marker, '');
  return tools;
}

function installFromConda(version: string, prefix: string): void {
  const kubernetes = [`kubernetes-server=${version}`, `kubernetes-client=${version}`, 'etcd'];
  const others = ['kubernetes-helm', 'kustomize', 'actionlint', 'nodejs=24'];
  const create = ['create', '--yes', '--quiet', '--prefix', prefix, '--channel', 'conda-forge'];
  execFileSync('micromamba', [...create, ...kubernetes, ...others], { stdio: ['ignore', 2, 2] });
}

async function installFromReleases(version: string, folder: string): Promise<void> {
  if (process.platform !== 'linux') {
    throw new Error(
      'Kubernetes publishes its controllers for Linux only. Install micromamba, or set KUBEBUILDER_ASSETS.',
    );
  }
  const { signal } = new AbortController();
  mkdirSync(folder, { recursive: true });
  await downloadRelease(version, folder, { signal, extras: CONTROLLERS });

  const helm = `https://get.helm.sh/helm-v${HELM}-linux-${ARCHITECTURE}.tar.gz`;
  const kustomize = `https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv${KUSTOMIZE}/`;
  const actionlint = `https://github.com/rhysd/actionlint/releases/download/v${ACTIONLINT}/actionlint_${ACTIONLINT}`;
  const archives: [url: string, checksums: string, depth: number][] = [
    [helm, `${helm}.sha256sum`, 1],
    [`${kustomize}kustomize_v${KUSTOMIZE}_linux_${ARCHITECTURE}.tar.gz`, `${kustomize}checksums.txt`, 0],
    [`${actionlint}_linux_${ARCHITECTURE}.tar.gz`, `${actionlint}_checksums.txt`, 0],
  ];
  for (const [url, checksums, depth] of archives)
    await install(await published(url, checksums, signal), folder, signal, depth);
}
