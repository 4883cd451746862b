import type { Host, Runner } from '../model/host.js';
import type { Settings } from '../model/settings.js';
import { isFromFork, readEvent } from './github-event.js';
import { oidcTokenSource } from './oidc.js';

/** A workflow's identity, for the command line inside one too. Elsewhere, the user's name. */
function runnerOf(env: NodeJS.ProcessEnv): Runner {
  const { GITHUB_REPOSITORY: repository, GITHUB_RUN_ID: runId, GITHUB_SERVER_URL: server } = env;
  const actor =
    env.GITHUB_TRIGGERING_ACTOR || env.GITHUB_ACTOR || env.USER || env.USERNAME || env.LOGNAME || 'an unknown user';
  if (!repository) return { actor };
  return {
    actor,
    repository,
    repositoryId: env.GITHUB_REPOSITORY_ID || undefined,
    commit: env.GITHUB_SHA || undefined,
    ...(runId &&
      /^\d+$/.test(runId) && {
        runId,
        runUrl: `${server || 'https://github.com'}/${repository}/actions/runs/${runId}`,
      }),
  };
}

function identityOf(env: NodeJS.ProcessEnv): Pick<Host, 'env' | 'runner' | 'event' | 'fromFork' | 'oidcToken'> {
  const event = readEvent(env);
  return { env, event, runner: runnerOf(env), fromFork: isFromFork(event, env), oidcToken: oidcTokenSource(env) };
}

export function actionHost(env: NodeJS.ProcessEnv, maskCredential: Host['maskCredential']): Host {
  return { ...identityOf(env), workspace: env.GITHUB_WORKSPACE || process.cwd(), confined: true, maskCredential };
}

export function terminalHost(env: NodeJS.ProcessEnv, confirm: Host['confirm']): Host {
  return {
    ...identityOf(env),
    workspace: process.cwd(),
    confined: false,
    // Asking a runner to mask a value prints it, and this output may be going to a file.
    maskCredential: () => undefined,
    readStandardInput: async () => Buffer.concat((await process.stdin.toArray()) as Buffer[]),
    confirm,
  };
}

/**
 * The inputs that are credentials as a whole. The runner masks every line of a value wherever it shows, and drops job
 * outputs that hold one, so the text of a kubeconfig is left to the login, which masks its keys and tokens, and
 * `secret-vars` to the redactor.
 */
export function credentialsAmong({ githubToken, kubeconfig = '' }: Partial<Settings>): string[] {
  const encodedLines = /^[a-z\d+/=\s]{128,}$/i.test(kubeconfig) ? (kubeconfig.match(/\S{32,}/g) ?? []) : [];
  return githubToken ? [githubToken, ...encodedLines] : encodedLines;
}

/** Whether a person is there to be asked. With manifests on standard input, only the output can tell. */
export function shouldAsk(
  { command, manifests = [], cluster }: Partial<Settings>,
  streams: Record<'stdin' | 'stdout' | 'stderr', { isTTY?: boolean }>,
): boolean {
  if ((command !== 'apply' && command !== 'destroy') || cluster) return false;
  return Boolean(manifests.includes('-') ? streams.stderr.isTTY || streams.stdout.isTTY : streams.stdin.isTTY);
}
