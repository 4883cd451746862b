import type { Cluster } from '../../cluster/api.js';
import { Ownership } from '../../health/owned/ownership.js';
import { CANARY, mayBeReleased, ROLLOUT, type ReleaseControllers } from '../../health/progressive/controllers.js';
import { isInitialized } from '../../health/progressive/flagger-canary.js';
import { ignoring } from '../../kube/errors.js';
import { isCustom, isKind, type Resource } from '../../kube/kinds.js';
import { idOf, type KubeObject } from '../../model/object.js';
import type { WaitStart } from '../freshness.js';
import type { WaitContext } from '../wait.js';
import { RolloutUpdate } from './argo-update.js';
import type { Dependents } from './dependents.js';
import { FlaggerRelease } from './flagger-release.js';
import { OwnedWorkloads } from './owned-workloads.js';

/** A read that is this recent counts as current. */
export const CURRENT_MS = 1000;

/** The Flagger Canary or the Argo Rollout of a workload, as it is now. */
interface ReleaseController {
  resource: Resource;
  object: KubeObject;
  /** Flagger starts and stops the workload's own pods, so they count only as a part of its release. */
  scalesTarget: boolean;
}

/** A message about a Canary or a Rollout, as it is reported for the workload. */
export function about({ kind, metadata }: KubeObject, message: string): string {
  return message && `${kind} ${metadata.name}: ${message}`;
}

/** Finds the other objects on which the health of an object rests. The user's own check for a kind replaces them all. */
export class DependentsFinder {
  private readonly ownership: Ownership;
  /** Only what a run has seen tells a new phase from an old one, so a later look at the same object builds on it. */
  private readonly releases = new Map<string, FlaggerRelease>();

  constructor(
    private readonly cluster: Cluster,
    private readonly context: Pick<WaitContext, 'assess' | 'evidence' | 'deploy'>,
    private readonly controllers: ReleaseControllers,
    signal: AbortSignal,
    defaultNamespace: string | undefined,
  ) {
    this.ownership = new Ownership(cluster, context.evidence, signal, defaultNamespace);
  }

  async controllerOf(workload: KubeObject): Promise<ReleaseController | undefined> {
    const known = mayBeReleased(workload) ? await this.controllers.of(idOf(workload)) : undefined;
    if (!known || this.isChecked(workload) || this.isChecked(known) || workload.metadata.deletionTimestamp)
      return undefined;
    const id = idOf(known);
    const resource = (await this.cluster.discover()).find(id.group, id.kind);
    const object = resource && (await this.cluster.get(resource, id).catch(ignoring(403, 404)));
    return object && !object.metadata.deletionTimestamp
      ? { resource, object, scalesTarget: isKind(object, CANARY) }
      : undefined;
  }

  /** True for a Canary or a Rollout whose verdict is given with its workload, which this run may not have written yet. */
  async isJudgedWithTarget({ live, written }: WaitStart): Promise<boolean> {
    const target = await this.controllers.awaitedTargetOf(live);
    if (!target || this.isChecked(target) || this.isChecked(live)) return false;
    return isKind(live, CANARY) ? isInitialized(live) : !written;
  }

  /** With their first read done. `start` is about the resource, or about the workload that it releases. */
  async of(resource: KubeObject, start: WaitStart): Promise<Dependents | undefined> {
    if (!isCustom(resource) || this.isChecked(resource)) return undefined;
    const dependents = this.create(resource, start);
    // What has just been created owns nothing yet.
    const isNew = resource === start.live && start.written && !start.before && !isKind(resource, CANARY);
    if (!isNew) await dependents.read(resource, Date.now() - CURRENT_MS).catch(() => undefined);
    return dependents;
  }

  private create(resource: KubeObject, start: WaitStart): Dependents {
    const { cluster, context } = this;
    const clients = { cluster, evidence: context.evidence, written: context.deploy.writtenAt };
    if (isKind(resource, CANARY)) {
      const key = `${start.live.metadata.uid}/${resource.metadata.uid}`;
      const release = this.releases.get(key) ?? new FlaggerRelease(clients, start, resource);
      this.releases.set(key, release);
      return release;
    }
    const owned = new OwnedWorkloads(this.ownership, start);
    return isKind(resource, ROLLOUT) ? new RolloutUpdate(owned, clients, start, resource) : owned;
  }

  private isChecked(object: KubeObject): boolean {
    return this.context.assess(object).byUsersCheck === true;
  }
}
