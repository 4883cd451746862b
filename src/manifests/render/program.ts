import { execFile } from 'node:child_process';
import { UserError } from '../../model/errors.js';
import { textAt } from '../../model/json.js';
import { Limit } from '../limits.js';

/** The program is not on the PATH. */
export class MissingProgram extends UserError {}

/** The program ran and failed. The message is what it printed, which may hold secrets. */
export class ProgramFailure extends Error {}

const LONGEST_COMPLAINT = 2000;

/** Runs a renderer with no shell and no input, and gives what it prints. */
export function runProgram(
  program: string,
  args: string[],
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<string> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const child = execFile(
      program,
      args,
      { env, signal, killSignal: 'SIGKILL', maxBuffer: Limit.fileBytes },
      (error, stdout, stderr) => {
        const code = textAt(error, 'code');
        if (!error) resolve(stdout);
        else if (signal.aborted) reject(signal.reason as Error);
        else if (code === 'ENOENT') reject(new MissingProgram(`${program} is not on the PATH.`));
        else if (code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER')
          reject(new UserError(`${program} printed more than ${Limit.fileBytes / 2 ** 20} MiB.`));
        else reject(new ProgramFailure(stderr.trim() || `it ended with ${error.signal ?? error.code}`));
      },
    );
    child.stdin?.end();
  });
}

/** Both renderers quote their input in errors: the start of a value in backquotes, or a whole map, patch or literal. */
export function withoutQuotedInput(complaint: string): string {
  return complaint
    .replace(/ with config: `\n[^]*\n`/, '')
    .replace(/(cannot (?:unmarshal|decode) !!\w+) `[^]*?`(?= into| as)/g, '$1')
    .replace(/unknown anchor '.*' referenced/g, 'unknown anchor referenced')
    .replace(
      /(map\[|\[\]interface ?\{|\[patch[=:]|patch from \[|literal sources? ?\[?|invalid literal source )[^]*/,
      '$1…',
    )
    .replace(/\s*Use --debug flag to render out invalid YAML/, '')
    .replace(/^Error: /i, '')
    .slice(0, LONGEST_COMPLAINT);
}
