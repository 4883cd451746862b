import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { workspace } from '../__tests__/support/workspace.js';
import { countsOf, type Counts, type Result } from '../src/model/result.js';
import { ensureTools } from '../testbed/tools.js';
import type { Job } from './measure.js';

const DIST = resolve(import.meta.dirname, '..', process.env.KAPPLY_DIST ?? 'dist');

/** The folder of the tests' programs, which are installed first if need be. */
export const BINARIES = await ensureTools();

/** The set-up's Node is the version that runs actions. */
export const NODE = process.env.KAPPLY_NODE ?? [join(BINARIES, 'node')].find(existsSync) ?? process.execPath;

export interface Task {
  /** Holds the manifests in `templates/`, and is a chart too. */
  folder: string;
  /** A path. Its context names the namespace. */
  kubeconfig: string;
  /** What the tool must report, where it reports any. */
  expected: Partial<Counts>;
  /** More inputs for kapply. */
  inputs?: Record<string, string>;
}

function reports(result: Result, expected: Partial<Counts>): boolean {
  const counts = countsOf(result.objects);
  return Object.entries(expected).every(([name, count]) => counts[name as keyof Counts] === count);
}

let lastRunId = 0;

/** The built action with its defaults, as a runner starts it. */
export function action(command: string, { folder, kubeconfig, expected, inputs }: Task): Job & { result(): Result } {
  const temp = workspace({ output: '', summary: '', event: '{}' }).path;
  const given = Object.entries({ command, manifests: 'templates', inventory: 'shop', kubeconfig, ...inputs });
  const env = {
    ...Object.fromEntries(given.map(([name, value]) => [`INPUT_${name.toUpperCase()}`, value])),
    GITHUB_ACTIONS: 'true',
    GITHUB_EVENT_NAME: 'push',
    GITHUB_EVENT_PATH: join(temp, 'event'),
    GITHUB_REPOSITORY: 'example/shop',
    GITHUB_REPOSITORY_ID: '1',
    GITHUB_RUN_ID: `${++lastRunId}`,
    GITHUB_WORKSPACE: folder,
    GITHUB_OUTPUT: join(temp, 'output'),
    GITHUB_STEP_SUMMARY: join(temp, 'summary'),
    RUNNER_TEMP: temp,
    KUBEBUILDER_ASSETS: BINARIES,
  };
  const result = (): Result => {
    const [, file = ''] = /^result-file<<.*\n(.*)/m.exec(readFileSync(env.GITHUB_OUTPUT, 'utf8')) ?? [];
    return JSON.parse(readFileSync(file, 'utf8')) as Result;
  };
  const succeeded: Job['succeeded'] = ({ code }) => code === (expected.failed ? 1 : 0) && reports(result(), expected);
  return { program: NODE, args: [join(DIST, 'action.js')], cwd: folder, env, succeeded, result };
}

export function commandLine({ folder, kubeconfig, expected }: Task): Job {
  return {
    program: NODE,
    args: [join(DIST, 'cli.js'), 'apply', 'templates', '--inventory', 'shop', '--json'],
    cwd: folder,
    env: { KUBECONFIG: kubeconfig },
    succeeded: ({ code, stdout }) => code === 0 && reports(JSON.parse(stdout) as Result, expected),
  };
}

/** `words` is a program and its arguments. */
export function peer(words: string, { folder, kubeconfig }: Task): Job {
  const [program = '', ...args] = words.split(' ');
  return { program, args, cwd: folder, env: { KUBECONFIG: kubeconfig }, succeeded: ({ code }) => code === 0 };
}

const filesOf = (task: Task): string => `--recursive --filename ${task.inputs?.manifests ?? 'templates'}`;

export const TOOLS = {
  kapply: {
    deploy: (task: Task): Job => action('apply', task),
    preview: (task: Task): Job => action('plan', task),
    destroy: (task: Task): Job => action('destroy', task),
  },
  kubectl: {
    deploy: (task: Task): Job => peer(`kubectl apply --server-side ${filesOf(task)}`, task),
    preview: (task: Task): Job => ({
      ...peer(`kubectl diff --server-side ${filesOf(task)}`, task),
      // It exits with 1 when there are differences, and with more on an error.
      succeeded: ({ code, stdout }) =>
        task.expected.updated
          ? code === 1 && stdout.match(/^diff /gm)?.length === task.expected.updated
          : code === 0 || code === 1,
    }),
    destroy: (task: Task): Job => peer(`kubectl delete ${filesOf(task)}`, task),
  },
  helm: {
    deploy: (task: Task): Job => peer('helm upgrade --install --wait shop .', task),
    destroy: (task: Task): Job => peer('helm uninstall --wait shop', task),
  },
};
