import { parseDuration } from '../../src/model/duration.js';
import type { Container, Pod } from './types.js';

/** What a simulated container does. CONTRIBUTING.md lists the annotations and image names that set it. */
export interface Script {
  pullFails: boolean;
  /** Undefined for a container that keeps running. */
  exitCode: number | undefined;
  outOfMemory: boolean;
  exitAfter: number;
  readyAfter: number;
  failingProbe: string | undefined;
  /** `Kind/name` of a core object in the pod's namespace. The container crashes while there is none. */
  needs: string | undefined;
  log: string | undefined;
}

export function delayOf(annotation: string | undefined): number {
  return parseDuration(annotation ?? '0') ?? 0;
}

export function scriptOf(pod: Pod, container: Container, runsToCompletion: boolean): Script {
  const all = pod.metadata.annotations ?? {};
  const annotations = container.name === (all['testbed/container'] ?? pod.spec.containers[0]?.name) ? all : {};
  const imageSays = (word: string): boolean => container.image.split(/\W/).includes(word);
  const outOfMemory = imageSays('oom') || annotations['testbed/oom'] === 'true';
  const usualCode = outOfMemory ? 137 : imageSays('crash') ? 1 : runsToCompletion ? 0 : undefined;
  return {
    pullFails: imageSays('missing'),
    exitCode: 'testbed/exit-code' in annotations ? Number(annotations['testbed/exit-code']) : usualCode,
    outOfMemory,
    exitAfter: delayOf(annotations['testbed/exit-after']),
    readyAfter: delayOf(annotations['testbed/ready-after']),
    failingProbe: annotations['testbed/failing-probe'] ?? (imageSays('unready') ? 'readiness' : undefined),
    needs: annotations['testbed/needs'],
    log: annotations['testbed/log'],
  };
}
