import { digestOf } from '../../model/json.js';
import type { Source } from '../../model/manifest.js';
import type { Result } from '../../model/result.js';
import { renderReport, type ReportOptions } from './report.js';
import { code } from './syntax.js';

/** The run that a report comes from. */
export interface PageContext {
  /** Such as `https://github.com/org/shop`. */
  repositoryUrl?: string;
  runUrl?: string;
  /** The commit whose files were read, and the one that people know it by: a pull request's head. */
  commit?: string;
  headCommit?: string;
  /** Whether a path is a file of the repository, and not, say, one inside a packaged chart. */
  hasFile: (path: string) => boolean;
}

/** GitHub drops a summary of more than 1 MiB whole, and the runner's masking may lengthen it. */
const SUMMARY_LIMIT = 1_000_000;
/** GitHub's 65,536 characters, less the marker. */
const COMMENT_LIMIT = 65_000;

export function renderSummary(result: Result, origin: PageContext): Promise<string> {
  const rest = 'the result file (the output `result-file`)';
  return renderPage(result, origin, { limit: SUMMARY_LIMIT, withLogs: true, rest, credits: [] });
}

export function renderComment(result: Result, origin: PageContext): Promise<string> {
  const { runUrl, headCommit = origin.commit } = origin;
  const rest = runUrl ? `[the run's summary and log](${runUrl})` : "the run's summary and log";
  const credits = [headCommit && `commit ${code(headCommit.slice(0, 7))}`, runUrl && `[run](${runUrl})`];
  return renderPage(result, origin, { limit: COMMENT_LIMIT, withLogs: false, rest, credits });
}

function renderPage(result: Result, origin: PageContext, page: Omit<ReportOptions, 'linkTo'>): Promise<string> {
  // The digest tells the reports of a matrix of clusters apart without naming a server.
  const cluster = result.server && !result.ephemeral && `cluster ${code(digestOf(result.server).slice(0, 6))}`;
  const credits = [cluster, ...page.credits];
  return renderReport(withoutServer(result), { ...page, credits, linkTo: (source) => urlOf(source, origin) });
}

function urlOf({ file, line }: Source, { repositoryUrl, commit, hasFile }: PageContext): string | undefined {
  if (!repositoryUrl || !commit || !/^(?!\/|.*\.\.)[\w./-]{1,200}$/.test(file) || !hasFile(file)) return undefined;
  return `${repositoryUrl}/blob/${commit}/${file}#L${line}`;
}

/** While the server is not known, any address may be its own. */
function addressPattern(server: string): RegExp {
  if (!URL.canParse(server)) return /https?:\/\/\S*[\w/]/g;
  const { host, hostname } = new URL(server);
  // A host of one word, such as `kubernetes`, also means other things.
  const spellings = [server, host, hostname].filter((spelling) => /[.:]/.test(spelling));
  return new RegExp(spellings.map((spelling) => spelling.replace(/\W/g, '\\$&')).join('|'), 'g');
}

/** The server's address comes from a secret kubeconfig, and an error in reaching it quotes it. */
function withoutServer(result: Result): Result {
  if (result.ephemeral) return result;
  const address = addressPattern(result.server);
  const hide = <Holder extends { message: string }>(holder: Holder): Holder => ({
    ...holder,
    message: holder.message.replace(address, '***'),
  });
  const { error, warnings, objects, rollback } = result;
  return {
    ...result,
    error: error && hide(error),
    warnings: warnings.map((warning) => warning.replace(address, '***')),
    objects: objects.map(hide),
    rollback: rollback && {
      ...rollback,
      objects: rollback.objects.map(hide),
      error: rollback.error?.replace(address, '***'),
    },
  };
}
