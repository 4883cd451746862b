import { messageOf, UserError } from '../model/errors.js';
import type { Host } from '../model/host.js';
import { textAt } from '../model/json.js';

const REQUEST_OPTIONS = { allowRetries: true, maxRetries: 5, socketTimeout: 30_000 };

/**
 * Undefined unless the job has `id-token: write`. Not `core.getIDToken`, which prints the token in a workflow command:
 * the command line's output may be going to a file.
 */
export function oidcTokenSource(env: NodeJS.ProcessEnv): Host['oidcToken'] {
  const { ACTIONS_ID_TOKEN_REQUEST_URL: url, ACTIONS_ID_TOKEN_REQUEST_TOKEN: bearer } = env;
  if (!url || !bearer) return undefined;
  return async (audience) => {
    const { HttpClient } = await import('@actions/http-client');
    try {
      const address = new URL(url);
      if (audience) address.searchParams.set('audience', audience);
      const client = new HttpClient('kapply', [], REQUEST_OPTIONS);
      const { statusCode, result } = await client.getJson(address.href, { authorization: `Bearer ${bearer}` });
      const token = textAt(result, 'value');
      if (!token) throw new Error(`its reply, with status ${statusCode}, holds none`);
      return token;
    } catch (error) {
      throw new UserError(`GitHub gave no OIDC token: ${messageOf(error)}`);
    }
  };
}
