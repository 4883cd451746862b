import type { Cluster } from '../../cluster/api.js';
import { ignoring } from '../../kube/errors.js';
import { isKind, type GroupKind } from '../../kube/kinds.js';
import { groupBy, memoized } from '../../model/collections.js';
import { at, textAt, toJson, withValue } from '../../model/json.js';
import { groupOf, idOf, keyOf, type KubeObject, type ObjectId } from '../../model/object.js';

export const CANARY = 'Canary.flagger.app';
export const ROLLOUT = 'Rollout.argoproj.io';

/** Flagger stops a DaemonSet with this node selector, as it has no `replicas`. */
export const SCALE_TO_ZERO = ['spec', 'template', 'spec', 'nodeSelector', 'flagger.app/scale-to-zero'];

/** Each kind that releases another object's pod template, and the kinds that it can release. */
const CONTROLLERS = [
  { group: 'flagger.app', kind: 'Canary', targets: ['Deployment.apps', 'DaemonSet.apps'] },
  { group: 'argoproj.io', kind: 'Rollout', targets: ['Deployment.apps', 'ReplicaSet.apps', 'PodTemplate'] },
];

/** The workload that a Canary or a Rollout releases. */
export function targetOf(controller: KubeObject): ObjectId | undefined {
  const ref = at(controller.spec, isKind(controller, CANARY) ? 'targetRef' : 'workloadRef');
  const [kind, name] = [textAt(ref, 'kind'), textAt(ref, 'name')];
  if (!kind || !name || !isKind(controller, CANARY, ROLLOUT)) return undefined;
  // Flagger goes by the kind alone.
  const isApps = /^(Deployment|DaemonSet)$/.test(kind);
  const group = isApps ? 'apps' : groupOf(textAt(ref, 'apiVersion') ?? '');
  return { group, kind, name, namespace: controller.metadata.namespace ?? '' };
}

export function mayBeReleased(subject: GroupKind | KubeObject): boolean {
  return CONTROLLERS.some(({ targets }) => isKind(subject, ...targets));
}

/** The pod template, whether or not Flagger has stopped the workload. */
export function templateOf(workload: KubeObject): unknown {
  const started = withValue(workload, SCALE_TO_ZERO, undefined);
  const selectorPath = SCALE_TO_ZERO.slice(0, -1);
  const isEmpty = toJson(at(started, ...selectorPath)) === '{}';
  return at(isEmpty ? withValue(started, selectorPath, undefined) : started, 'spec', 'template') ?? workload.template;
}

export function changesTemplate({ before, live }: { before?: KubeObject; live: KubeObject }): boolean {
  return before !== undefined && toJson(templateOf(before)) !== toJson(templateOf(live));
}

/** By `Kind/namespace`. Undefined without permission. */
type ControllerLists = (scope: string) => Promise<KubeObject[] | undefined>;

/** One list for each kind and namespace. A cluster that lacks the kind is not asked. */
export function controllerLists(cluster: Cluster): ControllerLists {
  return memoized(async (scope) => {
    const [kind = '', namespace] = scope.split('/');
    const group = CONTROLLERS.find((one) => one.kind === kind)?.group ?? '';
    const resource = (await cluster.discover()).find(group, kind);
    return resource ? (await cluster.list(resource, { namespace }).catch(ignoring(403, 404, 405)))?.items : [];
  });
}

function scopesOf(workload: ObjectId): string[] {
  return CONTROLLERS.flatMap(({ kind, targets }) =>
    isKind(workload, ...targets) ? `${kind}/${workload.namespace}` : [],
  );
}

/** Starts the lists for these objects, so that they take no round trip of their own. Whoever needs one meets its error. */
export function prefetchControllers(list: ControllerLists, ids: ObjectId[]): void {
  for (const scope of new Set(ids.flatMap(scopesOf))) list(scope).catch(() => undefined);
}

/** What a plan knows of the deploy. */
interface Deploy {
  declared: { id: ObjectId; object: KubeObject; options: { wait: boolean } }[];
  isPruned: (key: string) => boolean;
}

/** Finds the Flagger Canaries and Argo Rollouts of a deploy's workloads. */
export class ReleaseControllers {
  private readonly declared: Map<string, { object: KubeObject }[]>;
  private readonly awaited: Map<string, KubeObject>;

  constructor(
    private readonly list: ControllerLists,
    private readonly deploy: Deploy = { declared: [], isPruned: () => false },
  ) {
    const controllers = deploy.declared.filter(({ id }) => isKind(id, CANARY, ROLLOUT));
    this.declared = groupBy(controllers, ({ id }) => `${id.kind}/${id.namespace}`);
    const awaited = deploy.declared.filter(({ id, options }) => options.wait && mayBeReleased(id));
    this.awaited = new Map(awaited.map(({ id, object }) => [keyOf(id), object]));
  }

  /** As it is declared, or else as it was listed. It may not exist yet. */
  async of(workload: ObjectId): Promise<KubeObject | undefined> {
    const indexes = await Promise.all(scopesOf(workload).map(this.byTarget));
    return indexes.map((index) => index.get(keyOf(workload))).find(Boolean);
  }

  /** True when the workload may have one that this user cannot list. */
  async mayBeHidden(workload: ObjectId): Promise<boolean> {
    return (await Promise.all(scopesOf(workload).map(this.list))).includes(undefined);
  }

  async canariesIn(namespace: string): Promise<{ canaries: KubeObject[]; mayBeMore: boolean }> {
    const scope = `Canary/${namespace}`;
    return { canaries: [...(await this.byTarget(scope)).values()], mayBeMore: !(await this.list(scope)) };
  }

  /** The workload that this Canary or Rollout releases, if the deploy waits for that and so for it. */
  async awaitedTargetOf(controller: KubeObject): Promise<KubeObject | undefined> {
    const target = targetOf(controller);
    const declared = target && this.awaited.get(keyOf(target));
    const found = declared && (await this.of(target));
    return found && keyOf(idOf(found)) === keyOf(idOf(controller)) ? declared : undefined;
  }

  private readonly byTarget = memoized(async (scope: string): Promise<Map<string, KubeObject>> => {
    const declared = this.declared.get(scope)?.map(({ object }) => object) ?? [];
    const stays = (one: KubeObject): boolean =>
      !one.metadata.deletionTimestamp && !this.deploy.isPruned(keyOf(idOf(one)));
    const controllers = [...((await this.list(scope))?.filter(stays) ?? []), ...declared];
    return new Map(
      controllers.flatMap((controller) => {
        const target = targetOf(controller);
        return target ? [[keyOf(target), controller]] : [];
      }),
    );
  });
}
