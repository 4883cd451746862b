import type { Source } from '../../model/manifest.js';
import { inert, linesOf } from '../text.js';

/** ANSI's own numbers: they follow the user's theme. */
const TONES = { bold: '1', dim: '2', red: '31', green: '32', yellow: '33', cyan: '36', bad: '1;31', good: '1;32' };

export type Tone = keyof typeof TONES;

/** Raw text, which is escaped as it is written. */
export interface Line {
  text: string;
  tone?: Tone;
}

export interface Problem {
  severity: 'warning' | 'error';
  message: string;
  source?: Source;
  /** The evidence, under the message. */
  details?: Line[];
}

/** Where the log goes: a terminal or a workflow's step. */
export interface Screen {
  print(lines: readonly Line[]): void;
  /** Lines that a reader may want out of the way. */
  fold(title: string, lines: readonly Line[]): void;
  report(problem: Problem): void;
  /** Replaces the lines that stay below all others. Only a terminal can. */
  pin?: (lines: readonly Line[]) => void;
  flush(): void;
}

export const BLANK: Line = { text: '' };

export function indented(text: string, indent: string, tone?: Tone): Line[] {
  return linesOf(text).map((line) => ({ text: indent + line, tone }));
}

/** A problem's message as ordinary lines. */
export function problemLines({ severity, message }: Problem): Line[] {
  const [label, tone] = severity === 'error' ? ['Error', 'red' as const] : ['Warning', 'yellow' as const];
  return linesOf(message).map((line, index) => ({ text: index === 0 ? `${label}: ${line}` : `  ${line}`, tone }));
}

export function isTerminal(stream: NodeJS.WriteStream, env: NodeJS.ProcessEnv): boolean {
  return stream.isTTY === true && env.TERM !== 'dumb';
}

/** Escapes and colours lines, and writes all those of one turn of the event loop at once. */
export class Printer {
  private readonly coloured: boolean;
  private pending = '';

  constructor(
    private readonly stream: NodeJS.WriteStream,
    env: NodeJS.ProcessEnv,
  ) {
    const forced = env.FORCE_COLOR;
    this.coloured = forced ? forced !== '0' && forced !== 'false' : !env.NO_COLOR && isTerminal(stream, env);
    // A reader that has left, as `head` does, must not stop a deploy halfway.
    if (!stream.listeners('error').includes(ignore)) stream.on('error', ignore);
  }

  print(lines: readonly Line[]): void {
    for (const { text, tone } of lines) {
      this.raw(tone && this.coloured ? `\x1b[${TONES[tone]}m${inert(text)}\x1b[0m\n` : `${inert(text)}\n`);
    }
  }

  /** Only for text that is ours, or already escaped. */
  raw(text: string): void {
    if (this.pending === '') setImmediate(() => this.flush());
    this.pending += text;
  }

  flush(): void {
    if (this.pending !== '') this.stream.write(this.pending);
    this.pending = '';
  }
}

function ignore(): void {}
