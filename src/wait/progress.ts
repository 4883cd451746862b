import { builtInKindOf } from '../health/rules/built-in.js';
import { referencesOf } from '../kube/pods.js';
import type { PodSpec } from '../kube/types.js';
import type { KubeObject } from '../model/object.js';

/** What the deploy as a whole has done lately, against which each fault's grace is counted. */
export class Progress {
  lastAt = 0;
  /** Until when some object that shows no fault may still be starting. Worked out anew at each tick. */
  startingUntil = 0;
  private readonly writtenAt = new Map<string, number>();

  made(): void {
    this.lastAt = Date.now();
  }

  noteWrite(object: KubeObject): void {
    const { namespace, name } = object.metadata;
    if (builtInKindOf(object)) this.writtenAt.set(`${object.kind}/${namespace}/${name}`, Date.now());
  }

  /** When this run last wrote something that the pod uses, or 0. */
  lastWriteFor(pod: KubeObject): number {
    const keys = referencesOf(pod.spec as PodSpec).map(({ kind, name }) => `${kind}/${pod.metadata.namespace}/${name}`);
    return Math.max(0, ...keys.map((key) => this.writtenAt.get(key) ?? 0));
  }
}
