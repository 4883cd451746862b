import { runsToCompletion } from '../../kube/pods.js';
import type { Pod } from '../../kube/types.js';
import { failed, progressing, ready, sentence, type Health } from '../health.js';
import { podFailureOf } from '../pod-failure.js';

export function podHealth(pod: Pod): Health {
  if (pod.status?.phase === 'Succeeded') return ready();
  const failure = podFailureOf(pod);
  if (pod.status?.phase === 'Failed') return failed(sentence('The pod failed', failure?.detail), { final: true });
  if (failure) return progressing(sentence('The pod is not ready', failure.summary));
  return runsToCompletion(pod) ? progressing('The pod has not completed.') : ready();
}
