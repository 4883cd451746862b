import type { Result } from '../model/result.js';
import type { Command } from '../model/settings.js';
import { Log, type Reporter } from './log/log.js';
import { Printer } from './log/screen.js';
import { TerminalScreen } from './log/terminal-screen.js';
import { inertJson } from './text.js';

interface TerminalOptions {
  command: Command;
  /** Standard output then holds the result file alone, and the log goes to standard error. */
  json: boolean;
  env: NodeJS.ProcessEnv;
}

export function terminalReporter({
  command,
  json,
  env,
}: TerminalOptions): Reporter & { confirm(signal: AbortSignal): Promise<boolean> } {
  const log = new Log(command, new TerminalScreen(json ? process.stderr : process.stdout, env));
  return {
    emit: log.emit,

    async confirm(signal: AbortSignal): Promise<boolean> {
      await log.settle();
      const answer = await ask(command === 'destroy' ? 'Delete these objects?' : 'Make these changes?', signal);
      return /^y(es)?$/i.test(answer.trim());
    },

    async finish(): Promise<Result> {
      const result = await log.close();
      if (json) {
        const printer = new Printer(process.stdout, env);
        printer.raw(`${inertJson(result, 2)}\n`);
        printer.flush();
      }
      return result;
    },
  };
}

/** The end of the input is an empty answer. An abort rejects with its reason. */
async function ask(question: string, signal: AbortSignal): Promise<string> {
  const { createInterface } = await import('node:readline');
  signal.throwIfAborted();
  process.stderr.write(`\n${question} [y/N] `);
  // Without `terminal` the line is edited by the terminal itself, and Ctrl-C stays a signal.
  const reader = createInterface({ input: process.stdin, terminal: false, signal });
  const answer = await new Promise<string | undefined>((resolve) => {
    reader.once('line', resolve).once('close', () => resolve(undefined));
  });
  reader.close();
  if (answer === undefined) process.stderr.write('\n');
  signal.throwIfAborted();
  return answer ?? '';
}
