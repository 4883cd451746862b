import type { Lifetime } from './aborts.js';

/** Bounds the requests in flight. First come, first served, and an aborted request stops waiting at once. */
export class Slots {
  /** An aborted request keeps its place, but loses its `admit`. */
  private readonly queue: { admit?: () => void }[] = [];

  constructor(private free: number) {}

  take(lifetime: Lifetime): Promise<void> {
    return lifetime.run((admit) => {
      if (this.free > 0) {
        this.free--;
        return admit();
      }
      const request: (typeof this.queue)[number] = { admit };
      this.queue.push(request);
      return () => (request.admit = undefined);
    });
  }

  release(): void {
    while (this.queue.length > 0) {
      const admit = this.queue.shift()?.admit;
      if (admit) return admit();
    }
    this.free++;
  }
}
