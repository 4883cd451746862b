import { problemLines, isTerminal, Printer, type Problem, type Line, type Screen } from './screen.js';

/** The log on `stream`, with its problems on standard error and, on a terminal, live lines below it. */
export class TerminalScreen extends Printer implements Screen {
  readonly pin?: (lines: readonly Line[]) => void;
  private readonly errors: Printer;
  private pinnedCount = 0;

  constructor(stream: NodeJS.WriteStream, env: NodeJS.ProcessEnv) {
    super(stream, env);
    this.errors = new Printer(process.stderr, env);
    // Some CI systems give a job a terminal, and would record every frame.
    if (isTerminal(stream, env) && !env.CI) this.pin = (lines) => this.redraw(lines.slice(0, (stream.rows || 24) - 1));
  }

  override print(lines: readonly Line[]): void {
    this.redraw([]);
    super.print(lines);
  }

  fold(_title: string, lines: readonly Line[]): void {
    this.print(lines);
  }

  report(problem: Problem): void {
    this.redraw([]);
    this.flush();
    this.errors.print([...problemLines(problem), ...(problem.details ?? [])]);
    this.errors.flush();
  }

  private redraw(lines: readonly Line[]): void {
    if (this.pinnedCount > 0) this.raw(`\r\x1b[${this.pinnedCount}A\x1b[J`);
    this.pinnedCount = lines.length;
    if (lines.length === 0) return;
    // With wrapping off each line takes one row, whatever its characters, so exactly these rows are erased.
    this.raw('\x1b[?7l');
    super.print(lines);
    this.raw('\x1b[?7h');
  }
}
