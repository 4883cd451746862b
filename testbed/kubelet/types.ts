import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import type { KubeObject } from '../../src/model/object.js';

export interface Pod extends KubeObject {
  spec: V1PodSpec;
}

export interface Container extends V1Container {
  image: string;
}

/** The library's own status types hold dates where the JSON has text. */
interface ContainerState {
  waiting?: { reason: string; message?: string };
  running?: { startedAt: string };
  terminated?: { exitCode: number; reason: string; containerID?: string; startedAt: string; finishedAt: string };
}

export interface ContainerStatus {
  name: string;
  image: string;
  imageID: string;
  containerID?: string;
  ready: boolean;
  started: boolean;
  restartCount: number;
  state: ContainerState;
  lastState: ContainerState;
}

export interface Condition {
  type: string;
  status: string;
  /** Null removes the field in a patch. */
  reason: string | null;
  message: string | null;
  lastTransitionTime: string;
}
