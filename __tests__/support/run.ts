import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { load } from 'js-yaml';
import type { Result } from '../../src/model/result.js';
import type { Json } from '../../testbed/client.js';
import { start, type Finished, type Running } from './process.js';
import { workspace, type Workspace } from './workspace.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const DIST = resolve(ROOT, process.env.KAPPLY_DIST ?? 'dist');
const NODE = { 'action.js': process.env.KAPPLY_NODE ?? process.execPath, 'cli.js': process.execPath };

export interface RunOptions {
  workspace?: Workspace | string;
  /** Added to a clean environment. Undefined removes a variable. */
  env?: NodeJS.ProcessEnv;
  /** The folder of another bundle than the one under test. */
  dist?: string;
}

export interface ActionOptions extends RunOptions {
  /** `push`, unless given. */
  event?: string;
  /** Replaces top-level fields of the usual payload for the event. */
  payload?: object;
}

/** A list is one entry a line. */
export type Inputs = Record<string, string | number | boolean | string[] | undefined>;

export interface Annotation {
  level: string;
  message: string;
  title?: string;
  file?: string;
  line?: string;
}

export interface ActionRun extends Finished {
  outputs: Record<string, string>;
  summary: string;
  annotations: Annotation[];
  /** The values given to `add-mask`. `log` leaves those lines out, as a runner does, but masks nothing. */
  masked: string[];
  /** The result file. Undefined only when the action was killed. */
  result: Result;
}

let lastRunId = 1000;

function launch(entry: keyof typeof NODE, args: string[], options: RunOptions & { input?: string }): Running {
  const home = workspace().path;
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: home, ...options.env };
  return start(NODE[entry], [join(options.dist ?? DIST, entry), ...args], {
    env,
    cwd: folderOf(options),
    input: options.input,
  });
}

function folderOf({ workspace: given = workspace() }: RunOptions): string {
  return typeof given === 'string' ? given : given.path;
}

export function startCli(args: string[], options: RunOptions & { input?: string } = {}): Running {
  return launch('cli.js', args, options);
}

export function runCli(args: string[], options: RunOptions & { input?: string } = {}): Promise<Finished> {
  return startCli(args, options).finished;
}

/** Runs the bundle as GitHub's runner does. Each run has a higher ID than the one before. */
export function startAction(inputs: Inputs, options: ActionOptions = {}): Running<ActionRun> {
  const { event = 'push' } = options;
  const folder = folderOf(options);
  const payload = JSON.stringify({ ...usualPayload(event), ...options.payload });
  const temp = workspace({ output: '', summary: '', 'event.json': payload }).path;
  const env = {
    CI: 'true',
    GITHUB_ACTIONS: 'true',
    GITHUB_ACTOR: 'deployer',
    GITHUB_EVENT_NAME: event,
    GITHUB_EVENT_PATH: join(temp, 'event.json'),
    GITHUB_JOB: 'deploy',
    GITHUB_OUTPUT: join(temp, 'output'),
    GITHUB_REF: event === 'pull_request' ? 'refs/pull/7/merge' : 'refs/heads/main',
    GITHUB_REPOSITORY: 'example/shop',
    GITHUB_REPOSITORY_ID: '42',
    GITHUB_RUN_ATTEMPT: '1',
    GITHUB_RUN_ID: String(++lastRunId),
    GITHUB_SERVER_URL: 'https://github.example',
    GITHUB_SHA: 'a'.repeat(40),
    GITHUB_STEP_SUMMARY: join(temp, 'summary'),
    GITHUB_WORKFLOW: 'Deploy',
    GITHUB_WORKSPACE: folder,
    RUNNER_TEMP: temp,
    ...inputVariables(inputs, options.dist ? join(options.dist, '..') : ROOT),
    ...options.env,
  };
  const running = launch('action.js', [], { workspace: folder, env, dist: options.dist });
  const finished = running.finished.then((run): ActionRun => {
    const outputs = parseOutputs(readFileSync(join(temp, 'output'), 'utf8'));
    const resultFile = outputs['result-file'] ?? '';
    const commands = parseCommands(run.stdout).concat(parseCommands(run.stderr));
    return {
      ...run,
      log: run.log.replace(/^::add-mask::.*\n/gm, ''),
      outputs,
      summary: readFileSync(join(temp, 'summary'), 'utf8'),
      annotations: commands.filter(({ level }) => ['error', 'warning', 'notice'].includes(level)),
      masked: commands.filter(({ level }) => level === 'add-mask').map(({ message }) => message),
      result: existsSync(resultFile) ? JSON.parse(readFileSync(resultFile, 'utf8')) : undefined,
    };
  });
  return { ...running, finished };
}

export function runAction(inputs: Inputs, options: ActionOptions = {}): Promise<ActionRun> {
  return startAction(inputs, options).finished;
}

/** A default that is an expression, such as the GitHub token, is empty: no test may reach the real GitHub. */
function inputVariables(inputs: Inputs, root: string): Record<string, string> {
  const declared = (load(readFileSync(join(root, 'action.yml'), 'utf8')) as Json).inputs;
  const unknown = Object.keys(inputs).find((name) => !(name in declared));
  if (unknown) throw new Error(`action.yml has no input ${unknown}.`);
  return Object.fromEntries(
    Object.keys(declared).map((name) => {
      const value = inputs[name] ?? String(declared[name].default ?? '').replace(/\$\{\{.*\}\}/, '');
      return [`INPUT_${name.toUpperCase()}`, [value].flat().join('\n')];
    }),
  );
}

function usualPayload(event: string): object {
  const repo = { id: 42, full_name: 'example/shop' };
  const pullRequest = { number: 7, head: { sha: 'b'.repeat(40), repo }, base: { ref: 'main', repo } };
  return { repository: repo, ...(event.startsWith('pull_request') && { number: 7, pull_request: pullRequest }) };
}

function parseOutputs(text: string): Record<string, string> {
  const entries = text.matchAll(/^([\w-]+)(?:=(.*)|<<(.+)\n([^]*?)\n?^\3)$/gm);
  return Object.fromEntries([...entries].map(([, name, plain, , block]) => [name, plain ?? block]));
}

/** The workflow commands that a runner would obey, in either syntax. */
function parseCommands(output: string): Annotation[] {
  const unescape = (text: string): string => text.replace(/%(0D|0A|3A|2C|25)/g, decodeURIComponent);
  const commands: Annotation[] = [];
  let resumeToken: string | undefined;
  for (const line of output.split(/\r\n?|\n/)) {
    const [, level, properties = '', message = ''] =
      /^\s*::([^\s:]+)(?: (.*?))?::(.*)$/.exec(line) ?? /##\[([^\s\]]+)(?: (.*?))?\](.*)$/.exec(line) ?? [];
    if (level === undefined) continue;
    if (resumeToken !== undefined) resumeToken = level === resumeToken ? undefined : resumeToken;
    else if (level === 'stop-commands') resumeToken = message;
    else {
      const pairs = [...properties.matchAll(/(\w+)=([^,]*)/g)].map(([, key, value = '']) => [key, unescape(value)]);
      commands.push({ ...Object.fromEntries(pairs), level, message: unescape(message) });
    }
  }
  return commands;
}
