import { groupBy } from '../model/collections.js';
import type { Step } from '../plan/order/order.js';

export interface Turn {
  /** The key of a prerequisite that did not succeed. */
  blockedBy: string | undefined;
  /** Lets those go ahead that wait only for this object to be applied. */
  applied: () => void;
  /** Lets later ranks go ahead without it: one of them may be what it is stuck on. */
  stepAside: () => void;
}

/** Gives whether the step succeeded. */
export type Perform = (step: Step, turn: Turn) => Promise<boolean>;

class Gate {
  open!: (passed: boolean) => void;
  readonly opened = new Promise<boolean>((resolve) => (this.open = resolve));
}

interface Task {
  step: Step;
  applied: Gate;
  ready: Gate;
  rankFreed: Gate;
}

/** Starts each step as soon as its own prerequisites are met. It remembers how steps ended from one run to the next. */
export class Scheduler {
  private readonly tasks = new Map<string, Task>();

  constructor(private readonly perform: Perform) {}

  hasStarted(key: string): boolean {
    return this.tasks.has(key);
  }

  /** Lets a step that has ended run once more. */
  forget(key: string): void {
    this.tasks.delete(key);
  }

  async run(steps: Step[]): Promise<void> {
    const tasks = steps.map((step) => ({ step, applied: new Gate(), ready: new Gate(), rankFreed: new Gate() }));
    for (const task of tasks) this.tasks.set(task.step.key, task);

    const running: Promise<void>[] = [];
    let earlierRanks: Promise<unknown> = Promise.resolve();
    for (const [, rank] of [...groupBy(tasks, ({ step }) => step.rank)].sort(([a], [b]) => a - b)) {
      for (const task of rank) running.push(this.start(task, earlierRanks));
      const holders = rank.filter(({ step }) => step.holdsRank);
      earlierRanks = Promise.all([earlierRanks, ...holders.map(({ rankFreed }) => rankFreed.opened)]);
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
        // Waiting for one that has stepped aside must not hold up the later ranks either.
        if (!(await earlier.rankFreed.opened)) rankFreed.open(false);
        if (!(await earlier[until].opened)) blockedBy ??= key;
      }
      const markApplied = (): void => [applied, rankFreed].forEach((gate) => gate.open(true));
      succeeded = await this.perform(step, { blockedBy, applied: markApplied, stepAside: () => rankFreed.open(false) });
    } finally {
      for (const gate of [applied, ready, rankFreed]) gate.open(succeeded);
    }
  }
}
