import { readFileSync } from 'node:fs';
import { at } from '../model/json.js';

/** The payload of the workflow's event. Undefined if it cannot be read, which is no reason to stop a deploy. */
export function readEvent(env: NodeJS.ProcessEnv): unknown {
  try {
    return JSON.parse(readFileSync(env.GITHUB_EVENT_PATH ?? '', 'utf8'));
  } catch {
    return undefined;
  }
}

/** The `fork` flag would not do: a repository that is itself a fork has pull requests of its own. */
function isAnotherRepository(head: unknown, base: unknown): boolean {
  const differsIn = (key: string): boolean =>
    at(head, key) !== undefined && at(base, key) !== undefined && at(head, key) !== at(base, key);
  // A deleted fork is null.
  return head === null || differsIn('id') || differsIn('full_name');
}

/** Whether the event is about another repository's code, or may be and does not say. */
export function isFromFork(event: unknown, env: NodeJS.ProcessEnv): boolean {
  if (!env.GITHUB_EVENT_PATH) return false;
  if (event === undefined) return /^(pull_request|workflow_run|issue_comment)/.test(env.GITHUB_EVENT_NAME ?? '');
  const base = at(event, 'pull_request', 'base', 'repo') ??
    at(event, 'repository') ?? { full_name: env.GITHUB_REPOSITORY };
  return (
    isAnotherRepository(at(event, 'pull_request', 'head', 'repo'), base) ||
    isAnotherRepository(at(event, 'workflow_run', 'head_repository'), base) ||
    at(event, 'issue', 'pull_request') !== undefined
  );
}
