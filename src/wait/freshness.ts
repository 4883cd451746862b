import type { Health } from '../health/health.js';
import { builtInKindOf } from '../health/rules/built-in.js';
import { isScaledToZero, replicasOf } from '../health/rules/workloads.js';
import { conditionsIn, isObserved } from '../health/status.js';
import { podTemplatesOf } from '../kube/pods.js';
import type { Resource } from '../kube/resources.js';
import { at, listAt, toJson } from '../model/json.js';
import type { KubeObject } from '../model/object.js';

/** How long a controller gets to speak about an object that has just been written. */
export const MOMENT_MS = 5000;
/** The same for one that has begun to. */
export const LONG_MOMENT_MS = 20_000;
/** A controller that has said nothing for this long is not going to. */
const LONG_SILENCE_MS = 60_000;

/** The object when its wait began, and what this run did to it. */
export interface Outset {
  resource: Resource;
  live: KubeObject;
  written: boolean;
  before?: KubeObject;
}

function msSinceChange({ metadata }: KubeObject): number {
  const times = [metadata.creationTimestamp, ...(metadata.managedFields ?? []).map(({ time }) => time)];
  return Date.now() - Math.max(...times.map((time) => Date.parse(time ?? '') || 0));
}

export function hasStatus(resource: Resource): boolean {
  return resource.subresources.includes('status');
}

/** How much of `patience` to spend on an object that gives no verdict. */
export function silenceToAllow({ resource, live, written, before }: Outset, patience: number): number {
  if (!hasStatus(resource)) return 0;
  if (!written) return Math.min(patience, patience - msSinceChange(live));
  const isSameObject = before !== undefined && before.metadata.uid === live.metadata.uid;
  return isSameObject && msSinceChange(before) > LONG_SILENCE_MS ? 0 : patience;
}

/** True while a status that names no generation is still the one that was written for the previous spec. */
export function isAboutOldSpec({ live, written, before }: Outset, object: KubeObject, health: Health): boolean {
  const specChanged =
    before?.metadata.uid === live.metadata.uid && before?.metadata.generation !== live.metadata.generation;
  return written && specChanged && health.undated === true && toJson(object.status) === toJson(live.status);
}

/** True when the controller gave up before this run, which may have brought the cure. */
export function gaveUpEarlier({ live }: Outset, { gaveUp }: Health): boolean {
  const earlier = [live.status ?? {}, ...conditionsIn(live.status).map(({ raw }) => raw)];
  return earlier.map(toJson).includes(toJson(gaveUp));
}

/** A workload that had no pods and still wants none has nothing to roll out, whatever else changed. */
export function staysAtZero({ live, before }: Outset): boolean {
  const isReplicated = /^(Deployment|StatefulSet|ReplicaSet)$/.test(builtInKindOf(live) ?? '');
  const wasAtZero =
    before !== undefined && isScaledToZero(before) && (isObserved(before) || before.metadata.generation === 1);
  return isReplicated && wasAtZero && isScaledToZero(live);
}

/**
 * A container without a probe counts as ready from its start, even if it exits within the second. That is most often
 * the manifest's own command at fault, so such a rollout must prove itself.
 */
export function isReadyUnproven(object: KubeObject): boolean {
  if (!builtInKindOf(object) || at(object, 'spec', 'minReadySeconds') || replicasOf(object) === 0) return false;
  const spec = podTemplatesOf(object)[0]?.spec;
  const isUnproven = (container: unknown): boolean =>
    Boolean(at(container, 'command') ?? at(container, 'args')) && !hasProbe(container);
  return spec?.restartPolicy === 'Always' && listAt(spec, 'containers').some(isUnproven);
}

export function hasProbe(container: unknown): boolean {
  return Boolean(at(container, 'readinessProbe') ?? at(container, 'startupProbe'));
}
