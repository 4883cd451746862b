import * as core from '@actions/core';
import { clip, inert, linesOf } from '../text.js';
import { complaintLines, Printer, type Complaint, type Line, type Screen } from './screen.js';

/** The runner keeps this many annotations of each severity for a step, and cuts each at this length. */
const ANNOTATIONS = { most: 10, longest: 4096 };
const LONGEST_UNFOLDED = 40;

/** The log of a workflow's step. The runner prints an annotation too, so that is how a problem is said, once. */
export class WorkflowScreen implements Screen {
  private readonly printer: Printer;
  private readonly annotated = { warning: 0, error: 0 };

  constructor(env: NodeJS.ProcessEnv) {
    this.printer = new Printer(process.stdout, env);
  }

  print(lines: readonly Line[]): void {
    this.printer.print(lines);
  }

  fold(title: string, lines: readonly Line[]): void {
    if (lines.length <= LONGEST_UNFOLDED) return this.print(lines);
    this.flush();
    core.startGroup(inert(title));
    this.print(lines);
    this.flush();
    core.endGroup();
  }

  complain(complaint: Complaint): void {
    const { severity, source, details = [] } = complaint;
    const message = linesOf(complaint.message).map(inert).join('\n');
    const hasRoom = ++this.annotated[severity] <= ANNOTATIONS.most;
    if (hasRoom) {
      this.flush();
      core[severity](
        clip(message, ANNOTATIONS.longest),
        source && { file: inert(source.file), startLine: source.line },
      );
    }
    if (!hasRoom || message.length > ANNOTATIONS.longest) this.print(complaintLines(complaint));
    this.print(details);
  }

  flush(): void {
    this.printer.flush();
  }
}
