import { tryDecodeJson } from '../../cluster/codec.js';
import type { Hpa } from '../../kube/types.js';
import { annotationOf } from '../../model/object.js';
import { failed, progressing, ready, sentence, type Health } from '../health.js';
import { conditionOf, conditionsIn, isBehind } from '../status.js';

/** The controller first looks after 15 seconds and metrics take minutes, so only a missing target holds up a deploy. */
export function hpaHealth(hpa: Hpa): Health {
  const reported = hpa.apiVersion === 'autoscaling/v1' ? { ...hpa, status: statusInAnnotation(hpa) } : hpa;
  const unable = conditionOf(reported, 'AbleToScale', 'False');
  if (unable && !isBehind(hpa)) return failed(sentence('It cannot scale its target', unable.message));
  const lacksTarget = !unable && !conditionOf(reported, 'AbleToScale') && conditionsIn(reported.status).length > 0;
  if (lacksTarget) return progressing('It has not found its target.');
  const inactive = conditionOf(reported, 'ScalingActive', 'False');
  return ready(inactive?.reason.startsWith('Failed') ? sentence('It is not scaling yet', inactive.message) : '');
}

/** `autoscaling/v1` has no field for conditions, so the server puts them in an annotation. */
function statusInAnnotation(hpa: Hpa): unknown {
  return { conditions: tryDecodeJson(annotationOf(hpa, 'autoscaling.alpha.kubernetes.io/conditions') ?? '[]') };
}
