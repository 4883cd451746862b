import type { Runner } from './host.js';

export interface RunCounts {
  ok: number;
  changed: number;
  skipped: number;
  failures: number;
  /** When the run ended, in UTC with fractional seconds and no zone. */
  completion: string;
}

export interface RunCondition {
  type: 'Running' | 'Failure';
  status: 'True' | 'False';
  reason: 'Running' | 'Successful' | 'Failed';
  message: string;
  result?: RunCounts;
}

/** The last run that wrote to an inventory. */
export interface RunRecord extends Runner {
  command: string;
  startedAt: string;
  conditions: RunCondition[];
}
