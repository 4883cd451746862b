import type { Runner } from '../model/host.js';

/** A workflow's identity, for the command line inside one too. Elsewhere, the user's name. */
export function runnerOf(env: NodeJS.ProcessEnv): Runner {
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
