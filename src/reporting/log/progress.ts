import { formatDuration } from '../../model/duration.js';
import type { ObjectReport } from '../../model/report.js';
import { isChange } from '../../model/result.js';
import { counted } from '../../model/words.js';
import { ACTIONS, isBad, isHookRun, isLeftOut, labelOf, statusWords } from '../objects.js';
import { clip, firstOf, linesOf } from '../text.js';
import type { Line, Screen } from './screen.js';

/** Past this many changes, a line for each would bury what matters: totals take their place. */
const MOST_TOLD = 50;
const MOST_AWAITED = 8;
const TICK_MS = 125;
const TOTALS_AFTER_MS = 5_000;
const REMIND_AFTER_MS = 30_000;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';

/** Tells how one plan is being carried out. */
export class Progress {
  private readonly awaited = new Map<ObjectReport, { since: number; told?: string }>();
  private readonly unsettled: Set<ObjectReport>;
  private readonly startedAt = Date.now();
  private total: number;
  private badCount = 0;
  private spokeAt = Date.now();
  private hasUntoldNews = false;
  private heading?: string;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly screen: Screen,
    objects: readonly ObjectReport[],
  ) {
    this.unsettled = new Set(objects.filter(isPending));
    this.total = this.unsettled.size;
  }

  /** The heading waits for a line to go under it, so that a phase with nothing to do is silent. */
  enter(heading: string): void {
    this.heading = heading;
    this.keepTime();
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
    this.keepTime();
    if (this.screen.pin || entry.told === object.message) return;
    if (this.total > MOST_TOLD || this.awaited.size > MOST_TOLD) this.hasUntoldNews = true;
    else {
      entry.told = object.message;
      this.say([{ text: `  … ${awaitedWords(object)}`, tone: 'dim' }]);
    }
  }

  settle(object: ObjectReport): void {
    const entry = this.awaited.get(object);
    this.awaited.delete(object);
    const wasChange = this.unsettled.delete(object);
    if (isBad(object)) {
      if (++this.badCount > MOST_TOLD) return;
      this.say([{ text: `  ✗ ${labelOf(object)} ${statusWords(object.status)}`, tone: 'red' }]);
    } else if (object.status === 'ready' || object.status === 'done') {
      if (this.total > MOST_TOLD) this.hasUntoldNews ||= wasChange;
      else if (wasChange || entry?.told !== undefined) this.say([successLine(object, entry?.since)]);
    }
  }

  say(lines: readonly Line[]): void {
    if (this.heading) this.screen.print([{ text: '' }, { text: this.heading, tone: 'bold' }]);
    this.screen.print(lines);
    this.heading = undefined;
    this.spokeAt = Date.now();
  }

  stop(): void {
    clearInterval(this.timer);
    this.timer = undefined;
    this.screen.pin?.([]);
  }

  private keepTime(): void {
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
    } else if (this.hasUntoldNews && now - this.spokeAt >= TOTALS_AFTER_MS) {
      this.hasUntoldNews = false;
      this.say([{ text: `  ${done || 'Checking health'} after ${elapsed}` }, ...this.awaitedLines()]);
    } else if (this.awaited.size > 0 && now - this.spokeAt >= REMIND_AFTER_MS) {
      const text = `  Still waiting for ${counted(this.awaited.size, 'object')} after ${elapsed}`;
      this.say([{ text }, ...this.awaitedLines()]);
    }
    if (!isBusy && (this.screen.pin || !this.hasUntoldNews)) this.stop();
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
  return {
    text: `  ✓ ${labelOf(object)} ${isHookRun(object) ? 'ran' : ACTIONS[object.action].past}${time}${briefOf(object.message)}`,
    tone: 'green',
  };
}
