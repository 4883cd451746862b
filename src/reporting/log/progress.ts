import { formatDuration } from '../../model/duration.js';
import type { ObjectReport } from '../../model/report.js';
import { isChange, isSuccess } from '../../model/result.js';
import { counted } from '../../model/text.js';
import { hasProblem, isHookRun, isLeftOut, labelOf, statusWords, verbOf } from '../objects.js';
import { clip, firstOf, linesOf } from '../text.js';
import { BLANK, type Line, type Screen } from './screen.js';

/** Past this many changes, a line for each would bury what matters: totals take their place. */
const MOST_LISTED = 50;
const MOST_AWAITED = 8;
const TICK_MS = 125;
const TOTALS_AFTER_MS = 5_000;
const REMIND_AFTER_MS = 30_000;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';

/** Prints the progress of one plan. */
export class ProgressLog {
  private readonly awaited = new Map<ObjectReport, { since: number; printed?: string }>();
  private readonly unsettled: Set<ObjectReport>;
  private readonly startedAt = Date.now();
  private total: number;
  private badCount = 0;
  private printedAt = Date.now();
  private hasUnprintedProgress = false;
  private heading?: string;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly screen: Screen,
    objects: readonly ObjectReport[],
  ) {
    this.unsettled = new Set(objects.filter(isPending));
    this.total = this.unsettled.size;
  }

  /** The heading is printed with its first line, so that a phase with nothing to do prints nothing. */
  enter(heading: string): void {
    this.heading = heading;
    this.startTicking();
  }

  replace(earlier: ObjectReport, objects: readonly ObjectReport[]): void {
    this.awaited.delete(earlier);
    if (this.unsettled.delete(earlier)) this.total--;
    for (const object of objects.filter(isPending)) {
      this.unsettled.add(object);
      this.total++;
    }
  }

  wait(object: ObjectReport): void {
    const entry = this.awaited.get(object) ?? { since: Date.now() };
    this.awaited.set(object, entry);
    this.startTicking();
    if (this.screen.pin || entry.printed === object.message) return;
    if (this.total > MOST_LISTED || this.awaited.size > MOST_LISTED) this.hasUnprintedProgress = true;
    else {
      entry.printed = object.message;
      this.print([{ text: `  … ${awaitedWords(object)}`, tone: 'dim' }]);
    }
  }

  settle(object: ObjectReport): void {
    const entry = this.awaited.get(object);
    this.awaited.delete(object);
    const wasChange = this.unsettled.delete(object);
    if (hasProblem(object)) {
      if (++this.badCount > MOST_LISTED) return;
      this.print([{ text: `  ✗ ${labelOf(object)} ${statusWords(object.status)}`, tone: 'red' }]);
    } else if (isSuccess(object.status)) {
      if (this.total > MOST_LISTED) this.hasUnprintedProgress ||= wasChange;
      else if (wasChange || entry?.printed !== undefined) this.print([successLine(object, entry?.since)]);
    }
  }

  print(lines: readonly Line[]): void {
    if (this.heading) this.screen.print([BLANK, { text: this.heading, tone: 'bold' }]);
    this.screen.print(lines);
    this.heading = undefined;
    this.printedAt = Date.now();
  }

  stop(): void {
    clearInterval(this.timer);
    this.timer = undefined;
    this.screen.pin?.([]);
  }

  private startTicking(): void {
    this.timer ??= setInterval(() => this.tick(), TICK_MS).unref();
  }

  private tick(): void {
    const now = Date.now();
    const isBusy = this.unsettled.size + this.awaited.size > 0;
    const elapsed = formatDuration(Math.floor((now - this.startedAt) / 1000) * 1000 || now - this.startedAt);
    const done = this.total > 0 ? `${this.total - this.unsettled.size} of ${counted(this.total, 'change')} done` : '';
    if (this.screen.pin) {
      const frame = SPINNER.charAt(Math.floor(now / TICK_MS) % SPINNER.length);
      const title: Line = { text: `  ${frame} ${done || 'Checking health'} (${elapsed})`, tone: 'cyan' };
      this.screen.pin(isBusy ? [title, ...this.awaitedLines()] : []);
    } else if (this.hasUnprintedProgress && now - this.printedAt >= TOTALS_AFTER_MS) {
      this.hasUnprintedProgress = false;
      this.print([{ text: `  ${done || 'Checking health'} after ${elapsed}` }, ...this.awaitedLines()]);
    } else if (this.awaited.size > 0 && now - this.printedAt >= REMIND_AFTER_MS) {
      const text = `  Still waiting for ${counted(this.awaited.size, 'object')} after ${elapsed}`;
      this.print([{ text }, ...this.awaitedLines()]);
    }
    if (!isBusy && (this.screen.pin || !this.hasUnprintedProgress)) this.stop();
  }

  private awaitedLines(): Line[] {
    const words = firstOf([...this.awaited.keys()], MOST_AWAITED, awaitedWords, String);
    return words.map((text) => ({ text: `    ${text}`, tone: 'dim' }));
  }
}

function isPending(object: ObjectReport): boolean {
  return isChange(object) && !isLeftOut(object);
}

function briefOf(message: string): string {
  return message && `: ${clip(linesOf(message).join(' '), 300)}`;
}

function awaitedWords(object: ObjectReport): string {
  return labelOf(object) + briefOf(object.message);
}

function successLine(object: ObjectReport, awaitedSince: number | undefined): Line {
  const waited = isHookRun(object) ? ' in ' : object.status === 'ready' ? ', ready after ' : ' after ';
  const time = awaitedSince === undefined ? '' : waited + formatDuration(Date.now() - awaitedSince);
  return { text: `  ✓ ${labelOf(object)} ${verbOf(object, true)}${time}${briefOf(object.message)}`, tone: 'green' };
}
