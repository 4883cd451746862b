import type { Emit } from '../model/events.js';
import type { Result } from '../model/result.js';

export interface Reporter {
  emit: Emit;
  /** Writes the closing report. Never rejects. */
  finish(): Promise<Result>;
}
