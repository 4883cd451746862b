import type { ApiService, Crd } from '../../kube/types.js';
import { failed, progressing, ready, sentence, type Health } from '../health.js';
import { conditionOf } from '../status.js';

export function crdHealth(crd: Crd): Health {
  const error = conditionOf(crd, 'NamesAccepted', 'False') ?? conditionOf(crd, 'NonStructuralSchema');
  if (error) return failed(sentence('The server does not accept it', error.message), { gaveUp: error.raw });
  return conditionOf(crd, 'Established') ? ready() : progressing('It is not yet established.');
}

export function apiServiceHealth(service: ApiService): Health {
  if (conditionOf(service, 'Available')) return ready();
  return progressing(sentence('Its API is not available', conditionOf(service, 'Available', 'False')?.message));
}
