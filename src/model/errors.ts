import type { Source } from './manifest.js';

/** A failure that its message fully explains. Anything else that is thrown is a fault in kapply. */
export class UserError extends Error {
  constructor(
    message: string,
    readonly source?: Source,
  ) {
    super(message);
  }
}

/** The reason of an abort: a signal, or the input `timeout`. */
export class Interrupted extends UserError {
  constructor(
    readonly outcome: 'cancelled' | 'timed-out',
    message: string,
  ) {
    super(message);
  }
}

/** Not `instanceof Error`: Node's own errors fail that test inside another realm, such as Jest's. */
export function messageOf(error: unknown): string {
  return typeof error === 'object' && error !== null && 'message' in error ? String(error.message) : String(error);
}

/** Runs `work`. If that throws a `UserError`, it throws what `reword` makes of it. */
export function rewording<T>(work: () => T, reword: (error: UserError) => UserError): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof UserError ? reword(error) : error;
  }
}
