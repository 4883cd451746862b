import type { SimulatedPod } from './pod.js';

const WAITING_FOR: Record<string, string> = {
  ErrImagePull: "image can't be pulled",
  ImagePullBackOff: 'trying and failing to pull image',
};

/** Answers `/containerLogs/NAMESPACE/POD/CONTAINER`, which the API server calls for `pods/log`. */
export function logsFor(
  { pathname, searchParams }: URL,
  pods: Map<string, SimulatedPod>,
): [code: number, body: string] {
  const [, , namespace, pod, name] = pathname.split('/');
  const container = pods.get(`${namespace}/${pod}`)?.containers.find(({ status }) => status.name === name);
  if (!container) return [404, `pod "${pod}" does not exist`];
  const { state, lastState } = container.status;
  const previous = searchParams.get('previous') === 'true';
  // A kubelet keeps one dead container of each name, and reports the loss of an older one as if it were its log.
  if (previous && state.terminated && lastState.terminated) {
    return [200, `unable to retrieve container logs for ${lastState.terminated.containerID}`];
  }
  const log = previous ? container.logs.previous : container.logs.current;
  if (log === undefined) {
    if (previous) return [400, `previous terminated container "${name}" in pod "${pod}" not found`];
    const reason = state.waiting?.reason ?? '';
    return [400, `container "${name}" in pod "${pod}" is waiting to start: ${WAITING_FOR[reason] ?? reason}`];
  }
  const lines = log.split(/(?<=\n)/);
  const tail = lines.slice(Math.max(0, lines.length - Number(searchParams.get('tailLines') ?? Infinity))).join('');
  return [200, tail.slice(0, Number(searchParams.get('limitBytes') ?? Infinity))];
}
