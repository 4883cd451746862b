import type { Lifetime } from './aborts.js';

interface QueuedRequest {
  /** Unset once the request has been aborted. */
  admit?: () => void;
  next?: QueuedRequest;
}

/** Bounds the requests in flight. First come, first served, and an aborted request leaves the queue at once. */
export class Slots {
  private first: QueuedRequest | undefined;
  private last: QueuedRequest | undefined;

  constructor(private free: number) {}

  take(lifetime: Lifetime): Promise<void> {
    return lifetime.run((admit) => {
      if (this.free > 0) {
        this.free--;
        return admit();
      }
      const request: QueuedRequest = { admit };
      if (this.first && this.last) this.last.next = request;
      else this.first = request;
      this.last = request;
      return () => (request.admit = undefined);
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
