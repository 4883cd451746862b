import type { Host } from '../model/host.js';
import type { Settings } from '../model/settings.js';
import { isFromFork } from './forks.js';
import { oidcTokenSource } from './oidc.js';
import { runnerOf } from './runner.js';

function identityOf(env: NodeJS.ProcessEnv): Pick<Host, 'env' | 'runner' | 'fromFork' | 'oidcToken'> {
  return { env, runner: runnerOf(env), fromFork: isFromFork(env), oidcToken: oidcTokenSource(env) };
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
