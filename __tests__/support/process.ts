import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';

export interface Finished {
  /** Null when a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
  /** Both streams, in the order in which they arrived. */
  log: string;
}

export interface Running<T = Finished> {
  pid: number;
  finished: Promise<T>;
  signal(name: NodeJS.Signals): void;
  /** Resolves with the log so far once it matches, and rejects if the process ends first. */
  logged(pattern: string | RegExp): Promise<string>;
}

export function start(
  program: string,
  args: string[],
  { input = '', ...options }: { env: NodeJS.ProcessEnv; cwd?: string; input?: string },
): Running {
  const child = spawn(program, args, options);
  const output = { stdout: '', stderr: '', log: '' };
  const progress = new EventEmitter();
  let ended = false;
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text: string) => {
      output[stream] += text;
      output.log += text;
      progress.emit('change');
    });
  }
  // A program may end without reading its input.
  child.stdin.on('error', () => {}).end(input);
  const finished = once(child, 'close')
    .then(([code]) => ({ code, ...output }))
    .finally(() => {
      ended = true;
      progress.emit('change');
    });
  return {
    pid: child.pid ?? NaN,
    finished,
    signal: (name) => void child.kill(name),
    async logged(pattern) {
      while (!(typeof pattern === 'string' ? output.log.includes(pattern) : pattern.test(output.log))) {
        if (ended) throw new Error(`It ended without logging ${pattern}:\n${output.log}`);
        await once(progress, 'change');
      }
      return output.log;
    },
  };
}
