import { containersOf } from '../kube/pods.js';
import type { PodSpec } from '../kube/types.js';
import { at, listAt, numberAt, textAt } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import { counted } from '../model/words.js';
import { conditionOf } from './status.js';

/** The most telling first. From `creating` on, the pod may just be slow. */
const TROUBLE_KINDS = ['pull', 'config', 'crash', 'unschedulable', 'creating', 'unready'] as const;

/** Why a pod is not ready, as far as its own status tells. */
export interface Trouble {
  kind: (typeof TROUBLE_KINDS)[number];
  pod: KubeObject;
  container?: string;
  /** Completes a sentence whose subject is the container, or else the pod. */
  what: string;
  /** A few words for the progress log, which quote nothing. */
  brief: string;
  /** How the container last ended. */
  termination?: unknown;
  restarts?: number;
}

type ContainerTrouble = Omit<Trouble, 'pod' | 'container'>;

const PULL_REASON = /^(ErrImage|ImagePull|InvalidImageName|ImageInspectError|RegistryUnavailable|SignatureValidation)/;
/** The kubelet and containerd each wrap the cause of a failed pull in a clause that names the image again. */
const PULL_WRAPPERS =
  /^(rpc error: code = \w+ desc = |ErrImagePull: |failed to resolve image: |[\w' -]+ (image( tag| name)?|reference) "[^"]*"(: |$)|\S+: (?=not found$))+/;
const CONFIG_REASON = /^(CreateContainer(Config)?Error|RunContainerError)$/;

/** The exit code for SIGKILL. */
const KILLED = 137;

export function isRunToCompletion(pod: KubeObject): boolean {
  return (textAt(pod, 'spec', 'restartPolicy') ?? 'Always') !== 'Always';
}

export function isPodReady(pod: KubeObject): boolean {
  return conditionOf(pod, 'Ready') !== undefined;
}

export function containerNamed(pod: KubeObject, name: string | undefined): unknown {
  return containersOf(pod.spec as PodSpec).find((container) => textAt(container, 'name') === name);
}

function containerStatusesOf(pod: KubeObject): unknown[] {
  return [...listAt(pod, 'status', 'initContainerStatuses'), ...listAt(pod, 'status', 'containerStatuses')];
}

function howItEnded(termination: unknown, spec: unknown, restarts: number): string {
  const reason = textAt(termination, 'reason');
  const limit = textAt(spec, 'resources', 'limits', 'memory');
  if (reason === 'OOMKilled') {
    return `ran out of memory and was killed (OOMKilled${limit ? `, limit ${limit}` : ''})`;
  }
  if (reason === 'StartError') return `cannot start: ${textAt(termination, 'message') ?? reason}`;
  const code = numberAt(termination, 'exitCode');
  // The runtime misses the kernel's notice when a container dies right after its start. Only a probe kills this way too.
  if (code === KILLED && limit && !at(spec, 'livenessProbe') && !at(spec, 'startupProbe')) {
    return `was killed (exit code ${KILLED}), most likely as it ran out of memory (limit ${limit})`;
  }
  if (restarts === 0 && code !== undefined) return `exited with code ${code}`;
  const exit = code === undefined ? '' : `exit code ${code}, `;
  return `keeps ${code === 0 ? 'exiting' : 'crashing'} (CrashLoopBackOff, ${exit}${counted(restarts, 'restart')})`;
}

/** `lead`, then what a message about a failed pull has to add. */
export function withPullCause(lead: string, message: string): string {
  const cause = message.replace(PULL_WRAPPERS, '').replace(/^Container image "[^"]*"/, 'it');
  return cause ? `${lead}: ${cause}` : lead;
}

function containerTrouble(pod: KubeObject, status: unknown): ContainerTrouble | undefined {
  const spec = containerNamed(pod, textAt(status, 'name'));
  const reason = textAt(status, 'state', 'waiting', 'reason') ?? '';
  const detail = textAt(status, 'state', 'waiting', 'message') ?? '';
  if (PULL_REASON.test(reason)) {
    const what = withPullCause(`cannot pull the image ${textAt(spec, 'image')} (${reason})`, detail);
    return { kind: 'pull', what, brief: 'its image cannot be pulled' };
  }
  if (CONFIG_REASON.test(reason)) {
    return { kind: 'config', what: `cannot start: ${detail || reason}`, brief: 'a container cannot start' };
  }
  const ended = at(status, 'state', 'terminated');
  const mayEnd = isRunToCompletion(pod) || listAt(pod, 'spec', 'initContainers').includes(spec);
  if (ended && mayEnd && numberAt(ended, 'exitCode') === 0) return undefined;
  const termination = ended ?? at(status, 'lastState', 'terminated');
  const restarts = numberAt(status, 'restartCount') ?? 0;
  if (ended || reason === 'CrashLoopBackOff') {
    const what = howItEnded(termination, spec, restarts);
    return { kind: 'crash', what, brief: 'a container crashed', termination, restarts };
  }
  if (at(status, 'state', 'running') && at(status, 'ready') !== true) {
    const state = mayEnd ? 'is still running' : 'is running but not ready';
    const what = termination && restarts > 0 ? howItEnded(termination, spec, restarts) : state;
    return { kind: 'unready', what, brief: `a container ${state}`, termination, restarts };
  }
  return undefined;
}

function byTellingness(a: Trouble, b: Trouble): number {
  return TROUBLE_KINDS.indexOf(a.kind) - TROUBLE_KINDS.indexOf(b.kind);
}

/** Undefined for a pod that is ready or has succeeded. */
export function troubleOf(pod: KubeObject): Trouble | undefined {
  const phase = textAt(pod, 'status', 'phase');
  if (phase === 'Succeeded' || (phase !== 'Failed' && isPodReady(pod))) return undefined;
  const reason = textAt(pod, 'status', 'reason');
  if (phase === 'Failed' && reason) {
    const what = `was stopped (${reason}): ${textAt(pod, 'status', 'message') ?? 'no cause given'}`;
    return { kind: 'crash', pod, what, brief: 'it was stopped' };
  }
  const unscheduled = conditionOf(pod, 'PodScheduled', 'False');
  if (unscheduled?.reason === 'Unschedulable') {
    const what = `cannot be scheduled: ${unscheduled.message}`;
    return { kind: 'unschedulable', pod, what, brief: 'no node can take it' };
  }
  const [worst] = containerStatusesOf(pod)
    .flatMap((status) => {
      const trouble = containerTrouble(pod, status);
      return trouble ? [{ ...trouble, pod, container: textAt(status, 'name') }] : [];
    })
    .sort(byTellingness);
  if (worst) return worst;
  if (phase === 'Running') return { kind: 'unready', pod, what: 'is running but not ready', brief: 'it is starting' };
  const what = textAt(pod, 'spec', 'nodeName') ? 'has not started its containers' : 'has not been given a node';
  return { kind: 'creating', pod, what, brief: `it ${what}` };
}

/** The troubles of some pods, the most telling first. */
export function troublesOf(pods: KubeObject[]): Trouble[] {
  return pods.flatMap((pod) => troubleOf(pod) ?? []).sort(byTellingness);
}
