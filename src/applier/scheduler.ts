import { groupBy } from '../model/collections.js';
import type { Step } from '../plan/index.js';

export interface StepControl {
  /** The key of a prerequisite that did not succeed. */
  blockedBy: string | undefined;
  /** Lets those go ahead that wait only for this object to be applied. */
  applied: () => void;
  /** Lets later ranks go ahead without it: one of them may be what it is stuck on. */
  unblockLaterRanks: () => void;
}

/** Gives whether the step succeeded. */
export type RunStep = (step: Step, control: StepControl) => Promise<boolean>;

class Latch {
  open!: (passed: boolean) => void;
  readonly opened = new Promise<boolean>((resolve) => (this.open = resolve));
}

interface Task {
  step: Step;
  applied: Latch;
  ready: Latch;
  rankFreed: Latch;
}

/** Starts each step as soon as its own prerequisites are met. It remembers how steps ended from one run to the next. */
export class Scheduler {
  private readonly tasks = new Map<string, Task>();

  constructor(private readonly runStep: RunStep) {}

  hasStarted(key: string): boolean {
    return this.tasks.has(key);
  }

  /** Lets a step that has ended run once more. */
  forget(key: string): void {
    this.tasks.delete(key);
  }

  async run(steps: Step[]): Promise<void> {
    const tasks = steps.map((step) => ({ step, applied: new Latch(), ready: new Latch(), rankFreed: new Latch() }));
    for (const task of tasks) this.tasks.set(task.step.key, task);

    const running: Promise<void>[] = [];
    let earlierRanks: Promise<unknown> = Promise.resolve();
    for (const [, rank] of [...groupBy(tasks, ({ step }) => step.rank)].sort(([a], [b]) => a - b)) {
      for (const task of rank) running.push(this.start(task, earlierRanks));
      const blockers = rank.filter(({ step }) => step.blocksLaterRanks);
      earlierRanks = Promise.all([earlierRanks, ...blockers.map(({ rankFreed }) => rankFreed.opened)]);
    }
    await Promise.all(running);
  }

  private async start({ step, applied, ready, rankFreed }: Task, earlierRanks: Promise<unknown>): Promise<void> {
    let succeeded = false;
    try {
      await earlierRanks;
      let blockedBy: string | undefined;
      for (const { key, until } of step.after) {
        const earlier = this.tasks.get(key);
        if (!earlier) continue;
        // A step that waits for one that has unblocked the later ranks must not block them either.
        if (!(await earlier.rankFreed.opened)) rankFreed.open(false);
        if (!(await earlier[until].opened)) blockedBy ??= key;
      }
      const markApplied = (): void => [applied, rankFreed].forEach((latch) => latch.open(true));
      succeeded = await this.runStep(step, {
        blockedBy,
        applied: markApplied,
        unblockLaterRanks: () => rankFreed.open(false),
      });
    } finally {
      for (const latch of [applied, ready, rankFreed]) latch.open(succeeded);
    }
  }
}
