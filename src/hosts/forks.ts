import { readFileSync } from 'node:fs';
import { at } from '../model/json.js';

/** The `fork` flag would not do: a repository that is itself a fork has pull requests of its own. */
function isAnotherRepository(head: unknown, base: unknown): boolean {
  const differsIn = (key: string): boolean =>
    at(head, key) !== undefined && at(base, key) !== undefined && at(head, key) !== at(base, key);
  // A deleted fork is null.
  return head === null || differsIn('id') || differsIn('full_name');
}

/** Whether the event is about another repository's code, or may be and does not say. */
export function isFromFork(env: NodeJS.ProcessEnv): boolean {
  if (!env.GITHUB_EVENT_PATH) return false;
  let payload: unknown;
  try {
    payload = JSON.parse(readFileSync(env.GITHUB_EVENT_PATH, 'utf8'));
  } catch {
    return /^(pull_request|workflow_run|issue_comment)/.test(env.GITHUB_EVENT_NAME ?? '');
  }
  const base = at(payload, 'pull_request', 'base', 'repo') ??
    at(payload, 'repository') ?? { full_name: env.GITHUB_REPOSITORY };
  return (
    isAnotherRepository(at(payload, 'pull_request', 'head', 'repo'), base) ||
    isAnotherRepository(at(payload, 'workflow_run', 'head_repository'), base) ||
    at(payload, 'issue', 'pull_request') !== undefined
  );
}
