import { now, type SimulatedContainer } from './container.js';
import type { Condition } from './types.js';

type Fault = { reason: string; message?: string } | undefined;

/** A pod's status, as a kubelet derives it from that of the containers. */
export function podStatusOf(
  containers: SimulatedContainer[],
  finalPhase: string | undefined,
  before: Condition[],
): { conditions: Condition[]; [field: string]: unknown } {
  const init = containers.filter(({ isInit }) => isInit);
  const main = containers.filter(({ isInit }) => !isInit);
  const hasRun = ({ status }: SimulatedContainer): boolean => status.containerID !== undefined;
  const incomplete = main.some(hasRun) ? [] : init.filter(({ status }) => !status.ready);
  const unready = containers.filter(({ isInit, isSidecar, status }) => (!isInit || isSidecar) && !status.ready);

  const condition = (type: string, fault: Fault): Condition => {
    const status = fault ? 'False' : 'True';
    const earlier = before.find((other) => other.type === type && other.status === status);
    return {
      type,
      status,
      reason: null,
      message: null,
      ...fault,
      lastTransitionTime: earlier?.lastTransitionTime ?? now(),
    };
  };
  const faultOf = (culprits: SimulatedContainer[], reason: string, adjective: string): Fault => {
    const names = culprits.map(({ status }) => status.name).join(' ');
    return names ? { reason, message: `containers with ${adjective} status: [${names}]` } : undefined;
  };
  const notReady = finalPhase
    ? { reason: finalPhase === 'Succeeded' ? 'PodCompleted' : 'PodFailed' }
    : faultOf(unready, 'ContainersNotReady', 'unready');
  return {
    phase: finalPhase ?? (main.every(hasRun) ? 'Running' : 'Pending'),
    conditions: [
      condition('Initialized', faultOf(incomplete, 'ContainersNotInitialized', 'incomplete')),
      condition('Ready', notReady),
      condition('ContainersReady', notReady),
    ],
    hostIP: '127.0.0.1',
    // An address reserved for documentation: pods need one to become endpoints, and nothing listens for them.
    podIP: '192.0.2.1',
    initContainerStatuses: init.map(({ status }) => status),
    containerStatuses: main.map(({ status }) => status),
  };
}
