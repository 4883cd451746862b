import { textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { ready, type Health } from '../health.js';

/** Undefined for a Rollout that the general rules can read. */
export function argoRolloutHealth(rollout: KubeObject): Health | undefined {
  const isPaused = textAt(rollout, 'status', 'pauseConditions', '0', 'reason');
  return isPaused ? ready('Paused at a step of its rollout, which is not finished.') : undefined;
}
