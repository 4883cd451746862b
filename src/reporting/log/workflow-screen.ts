import * as core from '@actions/core';
import { clip, inert, linesOf } from '../text.js';
import { problemLines, Printer, type Problem, type Line, type Screen } from './screen.js';

/** The runner keeps this many annotations of each severity for a step, and cuts each at this length. */
const ANNOTATIONS = { most: 10, longest: 4096 };
const LONGEST_UNFOLDED = 40;

/** The log of a workflow's step. The runner prints an annotation too, so a problem is not printed again. */
export class WorkflowScreen extends Printer implements Screen {
  private readonly annotated = { warning: 0, error: 0 };

  fold(title: string, lines: readonly Line[]): void {
    if (lines.length <= LONGEST_UNFOLDED) return this.print(lines);
    this.flush();
    core.startGroup(inert(title));
    this.print(lines);
    this.flush();
    core.endGroup();
  }

  report(problem: Problem): void {
    const { severity, source, details = [] } = problem;
    const message = linesOf(problem.message).map(inert).join('\n');
    const hasRoom = ++this.annotated[severity] <= ANNOTATIONS.most;
    if (hasRoom) {
      this.flush();
      core[severity](
        clip(message, ANNOTATIONS.longest),
        source && { file: inert(source.file), startLine: source.line },
      );
    }
    if (!hasRoom || message.length > ANNOTATIONS.longest) this.print(problemLines(problem));
    this.print(details);
  }
}
