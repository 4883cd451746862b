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
  spent = 0;

  constructor(private readonly total: number) {}

  get left(): number {
    return Math.max(0, this.total - this.spent);
  }

  spend<T>(wait: Promise<T>): Promise<T> {
    const began = runningTime();
    return wait.finally(() => (this.spent += runningTime() - began));
  }
}
