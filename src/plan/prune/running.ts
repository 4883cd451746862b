// What runs in a namespace at one moment: its pods and unfinished Jobs, by what they use.
import type { Cluster, Discovery } from '../../cluster/api.js';
import { jobHealth } from '../../health/kinds/job.js';
import { ignoring } from '../../kube/errors.js';
import { JOBS, PODS } from '../../kube/kinds.js';
import { deploymentNameOf, isOverdue, NOT_ENDED } from '../../kube/pods.js';
import { podDependenciesOf } from '../../kube/references.js';
import type { Job } from '../../kube/types.js';
import { groupBy } from '../../model/collections.js';
import {
  controllerOf,
  groupOf,
  idOf,
  keyOf,
  type KubeObject,
  type ObjectId,
  type OwnerReference,
} from '../../model/object.js';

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
    for (let object = user; keys.length < MOST_CONTROLLERS;) {
      if (object.metadata.deletionTimestamp) return { keys, state: 'stopping' };
      const [controller, { namespace = '' }] = [controllerOf(object), object.metadata];
      if (!controller || keys.some(isEnough)) break;
      // A Deployment that exists saves the read of its ReplicaSet, which needs a permission of its own.
      const name = deploymentNameOf(object);
      const deployment = name ? { group: 'apps', kind: 'Deployment', namespace, name } : undefined;
      if (deployment && isEnough(keyOf(deployment))) return { keys: [...keys, keyOf(deployment)], state: 'running' };
      const direct = deployment && (await this.read(deployment));
      const id = direct?.live ? idOf(direct.live) : this.idOf(controller, namespace);
      keys.push(keyOf(id));
      if (isEnough(keyOf(id))) break;
      const answer = await this.read(id);
      // With its Deployment gone, a ReplicaSet that cannot be read is most likely on its way too.
      if (!answer) return { keys, state: direct ? 'stopping' : 'unknown' };
      if (!answer.live || (!direct?.live && answer.live.metadata.uid !== controller.uid))
        return { keys, state: 'stopping' };
      object = answer.live;
    }
    return { keys, state: 'running' };
  }

  private idOf({ apiVersion, kind, name }: OwnerReference, namespace: string): ObjectId {
    const group = groupOf(apiVersion);
    return { group, kind, name, namespace: this.discovery.find(group, kind)?.namespaced === false ? '' : namespace };
  }

  /** Undefined when it cannot be read. */
  private async read(id: ObjectId): Promise<{ live?: KubeObject } | undefined> {
    const [key, resource] = [keyOf(id), this.discovery.find(id.group, id.kind)];
    if (resource && !this.controllers.has(key))
      this.controllers.set(
        key,
        this.cluster.get(resource, id).then((live) => ({ live }), ignoring(403)),
      );
    return this.controllers.get(key);
  }
}
