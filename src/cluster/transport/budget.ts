const BEAT_MS = 1000;

let lastBeat = performance.now();
let paused = 0;

/** Like `performance.now()`, less the time for which this process was frozen. That must not count against the server. */
export function runningTime(): number {
  const now = performance.now();
  paused += Math.max(0, now - lastBeat - 2 * BEAT_MS);
  lastBeat = now;
  return now - paused;
}

setInterval(runningTime, BEAT_MS).unref();

/** The time that one call may wait for the server, over all its attempts. Waits for a login plugin or the lock are free. */
export class Budget {
  private spentBefore = 0;
  /** Waits that overlap count once. */
  private waits = 0;
  private since = 0;

  constructor(private readonly total: number) {}

  get spent(): number {
    return this.spentBefore + (this.waits > 0 ? runningTime() - this.since : 0);
  }

  get left(): number {
    return Math.max(0, this.total - this.spent);
  }

  spend<T>(wait: Promise<T>): Promise<T> {
    if (this.waits++ === 0) this.since = runningTime();
    return wait.finally(() => {
      if (--this.waits === 0) this.spentBefore += runningTime() - this.since;
    });
  }
}
