// Helm chooses the versions of a chart's dependencies, and checks `Chart.lock`. What it would download from a
// repository it gets from kapply, on loopback, so that the limits apply and no login is on a command line.
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { isAbsolute, join, parse, resolve } from 'node:path';
import type { RenderContext } from '../files/renderer.js';
import { rewording, UserError } from '../model/errors.js';
import { textAt, toJson, type JsonRecord } from '../model/json.js';
import { withoutCredentials } from '../model/url.js';
import { CHART_FILE, type Helm } from './chart.js';
import { dependenciesOf, lacksAny, type ChartDependency } from './dependency-list.js';
import { readChartFolder, unpackChart, writeChartFolder, type ChartFiles } from './files.js';
import { runDownload } from './registry.js';
import { addedRepositories, Repository } from './repository.js';

/** Serves archives to Helm, each at a path that cannot be guessed, and fetches one only when Helm asks for it. */
class ArchiveServer {
  /** Why a fetch failed. Helm knows only that it did. */
  failure: Error | undefined;
  private readonly fetchers = new Map<string, () => Promise<Buffer>>();
  private readonly server = createServer(({ url = '' }, response) => {
    const fetch = this.fetchers.get(url.split('/')[1] ?? '');
    if (!fetch) return void response.writeHead(404).end();
    fetch().then(
      (archive) => response.end(archive),
      (error: Error) => {
        this.failure ??= error;
        response.writeHead(502).end();
      },
    );
  });

  async listen(): Promise<void> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
  }

  /** Gives the URL. Helm names the file after its last step. */
  offer(file: string, fetch: () => Promise<Buffer>): string {
    const token = randomUUID();
    this.fetchers.set(token, fetch);
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/${token}/${encodeURIComponent(file)}`;
  }

  close(): void {
    this.server.close().closeAllConnections();
  }
}

/** An index of just these charts, whose URLs lead to `server`. */
async function indexOf(names: string[], repository: Repository, server: ArchiveServer): Promise<JsonRecord> {
  const entryOf = async (name: string): Promise<[string, JsonRecord[]]> => {
    const versions = (await repository.versionsOf(name)).map(({ version, url }) => {
      const fetch = async (): Promise<Buffer> => {
        const archive = await repository.archiveAt(url);
        // Helm passes over an archive that it cannot read, and older ones unpack any size.
        rewording(
          () => unpackChart(archive),
          ({ message }) => new UserError(`Cannot read the dependency ${name} ${version}. ${message}`),
        );
        return archive;
      };
      return { name, version, urls: [server.offer(`${name}-${version}.tgz`, fetch)] };
    });
    return [name, versions];
  };
  return { apiVersion: 'v1', entries: Object.fromEntries(await Promise.all(names.map(entryOf))) };
}

/** A repository as Helm lists it, with the charts that are wanted from it. */
interface WantedRepository {
  name: string;
  url: string;
  entry: JsonRecord | undefined;
  charts: string[];
}

/** A dependency names its repository by URL, or as `@name` or `alias:name`. */
function repositoriesOf(dependencies: ChartDependency[], added: JsonRecord[]): WantedRepository[] {
  const isSameUrl = (one = '', other = ''): boolean => one.replace(/\/$/, '') === other.replace(/\/$/, '');
  const wanted = dependencies.map(({ name: chart, repository }) => {
    const [, alias] = /^(?:@|alias:)(.*)/.exec(repository) ?? [];
    const entry = added.find((one) => (alias ? one.name === alias : isSameUrl(textAt(one, 'url'), repository)));
    if (alias && !entry)
      throw new UserError(
        `The dependency ${chart} is in the repository ${alias}, which Helm does not know. Run \`helm repo add\` first.`,
      );
    const url = textAt(entry, 'url') ?? repository;
    if (!URL.canParse(url))
      throw new UserError(`The repository of the dependency ${chart} is neither a URL nor @NAME.`);
    return { chart, entry, url, name: alias ?? createHash('sha256').update(url).digest('hex') };
  });
  // Helm takes any of the entries that have a dependency's URL, so each of them lists all the charts.
  return [...new Map(wanted.map((one) => [one.name, one])).values()].map(({ name, url, entry }) => {
    const charts = wanted.filter((other) => isSameUrl(other.url, url)).map(({ chart }) => chart);
    return { name, url, entry, charts };
  });
}

/** Runs `helm dependency build` with a list of repositories and a cache of its own. The user's stay as they are. */
async function build(
  copy: string,
  label: string,
  dependencies: ChartDependency[],
  helm: Helm,
  context: RenderContext,
): Promise<void> {
  const indexed = dependencies.filter(({ repository }) => !/^($|file:|oci:)/.test(repository));
  const added = indexed.length > 0 ? await addedRepositories(helm, context) : [];
  const repositories = repositoriesOf(indexed, added);
  const cache = mkdtempSync(join(helm.scratch, 'repositories-'));
  const flags = [`--repository-config=${join(cache, 'repositories.yaml')}`, `--repository-cache=${cache}`];
  const write = (file: string, content: JsonRecord): void =>
    writeFileSync(join(cache, file), toJson(content), { mode: 0o600 });
  // Only a plugin of Helm's can read a scheme such as s3://, so it needs the login.
  const needsPlugin = (url: string): boolean => !/^https?:/i.test(url);
  write('repositories.yaml', {
    repositories: repositories.map(({ name, url, entry }) => ({ ...(needsPlugin(url) && entry), name, url })),
  });
  const server = new ArchiveServer();
  await server.listen();
  try {
    const indexes = repositories.map(async ({ name, url, charts }) => {
      if (needsPlugin(url))
        return runDownload(helm, ['repo', 'update', ...flags, '--', name], `Cannot read ${withoutCredentials(url)}`);
      const repository = new Repository(new URL(url), added, helm, context, { allowsPlainHttp: true });
      write(`${name}-index.yaml`, await indexOf(charts, repository, server));
    });
    await Promise.allSettled(indexes);
    await Promise.all(indexes);
    await runDownload(
      helm,
      ['dependency', 'build', '--skip-refresh', ...flags, '--', copy],
      `Cannot fetch the dependencies of ${label}`,
    );
  } catch (error) {
    throw server.failure ?? error;
  } finally {
    server.close();
  }
}

/** `own`, the files of a chart's folder, with the dependencies that it lacks. They are fetched into a copy. */
export async function withDependencies(
  chart: string,
  own: ChartFiles,
  helm: Helm,
  context: RenderContext,
): Promise<ChartFiles> {
  const { workspace } = context;
  // The copies keep their places relative to each other, for `file://../common`.
  const tree = join(helm.scratch, 'tree');
  const copyOf = (folder: string): string => join(tree, folder.slice(parse(folder).root.length));
  const copied = new Set<string>();
  const prepare = async (folder: string, files: ChartFiles): Promise<void> => {
    if (copied.has(folder)) return;
    copied.add(folder);
    writeChartFolder(files, copyOf(folder));
    const dependencies = await dependenciesOf(workspace, folder);
    for (const { repository } of dependencies.filter((dependency) => dependency.repository.startsWith('file://'))) {
      const path = repository.slice('file://'.length);
      const other = resolve(folder, path);
      workspace.realPath(other, join(folder, CHART_FILE));
      const otherFiles = readChartFolder(workspace, other);
      if (!isAbsolute(path)) await prepare(other, otherFiles);
    }
    if (lacksAny(dependencies, files))
      await build(copyOf(folder), workspace.label(folder), dependencies, helm, context);
  };
  await prepare(chart, own);
  return readChartFolder(workspace, copyOf(chart));
}
