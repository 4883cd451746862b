import type { Lifetime } from './aborts.js';

interface Waiter {
  /** Unset once the waiter has been aborted. */
  admit?: () => void;
  next?: Waiter;
}

/** Bounds the requests in flight. First come, first served, and an aborted request leaves the queue at once. */
export class Slots {
  private first: Waiter | undefined;
  private last: Waiter | undefined;

  constructor(private free: number) {}

  take(lifetime: Lifetime): Promise<void> {
    return lifetime.run((admit) => {
      if (this.free > 0) {
        this.free--;
        return admit();
      }
      const waiter: Waiter = { admit };
      if (this.first && this.last) this.last.next = waiter;
      else this.first = waiter;
      this.last = waiter;
      return () => (waiter.admit = undefined);
    });
  }

  release(): void {
    while (this.first) {
      const { admit, next } = this.first;
      this.first = next;
      if (admit) return admit();
    }
    this.free++;
  }
}
