import { problemLines, isTerminal, Printer, type Problem, type Line, type Screen } from './screen.js';

/** The log on `stream`, with its problems on standard error and, on a terminal, live lines below it. */
export class TerminalScreen implements Screen {
  readonly pin?: (lines: readonly Line[]) => void;
  private readonly printer: Printer;
  private readonly errors: Printer;
  private pinnedCount = 0;

  constructor(stream: NodeJS.WriteStream, env: NodeJS.ProcessEnv) {
    this.printer = new Printer(stream, env);
    this.errors = new Printer(process.stderr, env);
    // Some CI systems give a job a terminal, and would record every frame.
    if (isTerminal(stream, env) && !env.CI) this.pin = (lines) => this.redraw(lines.slice(0, (stream.rows || 24) - 1));
  }

  print(lines: readonly Line[]): void {
    this.redraw([]);
    this.printer.print(lines);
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

  flush(): void {
    this.printer.flush();
  }

  private redraw(lines: readonly Line[]): void {
    if (this.pinnedCount > 0) this.printer.raw(`\r\x1b[${this.pinnedCount}A\x1b[J`);
    this.pinnedCount = lines.length;
    if (lines.length === 0) return;
    // With wrapping off each line takes one row, whatever its characters, so exactly these rows are erased.
    this.printer.raw('\x1b[?7l');
    this.printer.print(lines);
    this.printer.raw('\x1b[?7h');
  }
}
