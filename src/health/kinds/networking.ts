import type { Ingress, Service } from '../../kube/types.js';
import { progressing, ready, type Health } from '../health.js';

export function loadBalancerHealth({ status }: Service | Ingress): Health {
  return status?.loadBalancer?.ingress?.length ? ready() : progressing('It has no load balancer address yet.');
}

export function serviceHealth(service: Service): Health {
  return service.spec?.type === 'LoadBalancer' ? loadBalancerHealth(service) : ready();
}
