const listenersBySignal = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls `listener` on abort, until the returned function is called. A signal gets one real listener however many
 * requests share it, as an EventTarget scans its whole list on each change and warns past ten.
 */
function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const listeners = listenersBySignal.get(signal) ?? new Set();
  if (!listenersBySignal.has(signal)) {
    listenersBySignal.set(signal, listeners);
    signal.addEventListener('abort', () => listeners.forEach((call) => call()), { once: true });
  }
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** The abort signals of one call, across its retries. The call awaits one thing at a time, which any signal interrupts. */
export class Lifetime {
  private interrupt: (() => void) | undefined;

  private constructor(private readonly signals: AbortSignal[]) {}

  static async during<T>(signals: AbortSignal[], work: (lifetime: Lifetime) => Promise<T>): Promise<T> {
    const lifetime = new Lifetime(signals);
    const detachers = signals.map((signal) => onAbort(signal, () => lifetime.interrupt?.()));
    try {
      return await work(lifetime);
    } finally {
      for (const detach of detachers) detach();
    }
  }

  /** For work that goes on beside this call's other work, and that `signal` ends as well. */
  fork<T>(signal: AbortSignal, work: (lifetime: Lifetime) => Promise<T>): Promise<T> {
    return Lifetime.during([...this.signals, signal], work);
  }

  get aborted(): boolean {
    return this.signals.some((signal) => signal.aborted);
  }

  /** Like `new Promise`, but an abort, `grace` ms later, rejects it and calls the function that `start` returned. */
  run<T>(
    start: (resolve: (value: T) => void, reject: (error: unknown) => void) => (() => void) | void,
    grace = 0,
  ): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      this.throwIfAborted();
      const cancel = start(resolve, reject);
      const abandon = (): void => {
        reject(this.signals.find((signal) => signal.aborted)?.reason as Error);
        cancel?.();
      };
      this.interrupt = grace > 0 ? (): void => void setTimeout(abandon, grace).unref() : abandon;
    });
  }

  /** Waits for work that others share, and so goes on after an abort. */
  join<T>(start: () => Promise<T>): Promise<T> {
    return this.run((resolve, reject) => void start().then(resolve, reject));
  }

  sleep(ms: number): Promise<void> {
    return this.run((resolve) => {
      const timer = setTimeout(resolve, ms);
      return () => clearTimeout(timer);
    });
  }

  throwIfAborted(): void {
    for (const signal of this.signals) signal.throwIfAborted();
  }
}
