// What runs in a namespace at one moment: its pods and unfinished Jobs, by what they use.
import type { Cluster, Discovery } from '../../cluster/api.js';
import { jobHealth } from '../../health/kinds/job.js';
import { ignoring } from '../../kube/errors.js';
import { JOBS, PODS } from '../../kube/kinds.js';
import { deploymentNameOf, isOverdue, NOT_ENDED } from '../../kube/pods.js';
import { podDependenciesOf } from '../../kube/references.js';
import type { Job } from '../../kube/types.js';
import { groupBy } from '../../model/collections.js';
import { controllerOf, groupOf, idOf, keyOf, type KubeObject, type ObjectId } from '../../model/object.js';

/** Owner references may form a cycle. */
const MOST_CONTROLLERS = 8;

export interface Use {
  key: string;
  optional: boolean;
  user: KubeObject;
}

/** The controllers above a pod or a Job. */
export interface Lineage {
  /** Its own key, then that of each controller. */
  keys: string[];
  /** `stopping` when it or a controller is deleted, and `unknown` when a controller cannot be read. */
  state: 'running' | 'stopping' | 'unknown';
}

export function usesOf(user: KubeObject): Use[] {
  return podDependenciesOf(user).map((dependency) => ({ ...dependency, user }));
}

export function usesByKey(users: KubeObject[]): Map<string, Use[]> {
  return groupBy(users.flatMap(usesOf), ({ key }) => key);
}

function isUnfinished(job: Job): boolean {
  const { state, final } = jobHealth(job);
  return !final && (state !== 'ready' || job.spec?.suspend === true);
}

/** Of a Deployment's pod it is the Deployment, as its ReplicaSets need a permission of their own. */
function controllerIdOf(object: KubeObject): (ObjectId & { uid?: string }) | undefined {
  const [controller, { namespace = '' }] = [controllerOf(object), object.metadata];
  const name = deploymentNameOf(object);
  if (name) return { group: 'apps', kind: 'Deployment', namespace, name };
  return controller && { ...controller, group: groupOf(controller.apiVersion), namespace };
}

export class Running {
  /** By the key of what is used. */
  readonly uses: Map<string, Use[]>;
  private readonly controllers = new Map<string, Promise<{ live?: KubeObject } | undefined>>();

  private constructor(
    private readonly cluster: Cluster,
    private readonly discovery: Discovery,
    users: KubeObject[],
    /** False without the permission. */
    readonly lists: { pods: boolean; jobs: boolean },
  ) {
    this.uses = usesByKey(users);
  }

  /** Any error but a missing permission is thrown, as it must not pass for "nothing runs". */
  static async read(cluster: Cluster, discovery: Discovery, namespace: string): Promise<Running> {
    const [pods, jobs] = await Promise.all([
      cluster.list(PODS, { namespace, fieldSelector: NOT_ENDED }).catch(ignoring(403)),
      cluster.list(JOBS, { namespace }).catch(ignoring(403)),
    ]);
    const users = [
      ...(jobs?.items.filter(isUnfinished) ?? []),
      ...(pods?.items.filter((pod) => !isOverdue(pod)) ?? []),
    ];
    return new Running(cluster, discovery, users, { pods: Boolean(pods), jobs: Boolean(jobs) });
  }

  /** It ends early at a key that `isEnough`. */
  async lineageOf(user: KubeObject, isEnough: (key: string) => boolean): Promise<Lineage> {
    const keys = [keyOf(idOf(user))];
    for (let object: KubeObject | undefined = user; keys.length < MOST_CONTROLLERS;) {
      if (!object || object.metadata.deletionTimestamp) return { keys, state: 'stopping' };
      const id = controllerIdOf(object);
      if (!id || keys.some(isEnough)) break;
      const resource = this.discovery.find(id.group, id.kind);
      const key = keyOf(resource?.namespaced === false ? { ...id, namespace: '' } : id);
      keys.push(key);
      if (isEnough(key)) break;
      if (!resource) return { keys, state: 'unknown' };
      const reading =
        this.controllers.get(key) ?? this.cluster.get(resource, id).then((live) => ({ live }), ignoring(403));
      this.controllers.set(key, reading);
      const answer = await reading;
      if (!answer) return { keys, state: 'unknown' };
      object = !id.uid || id.uid === answer.live?.metadata.uid ? answer.live : undefined;
    }
    return { keys, state: 'running' };
  }
}
