// Keeps a prune candidate for as long as something that runs, or can be started again, uses it.
import type { Cluster } from '../../cluster/api.js';
import { BINDING_KINDS, isCustom, isKind, namespaceKey } from '../../kube/kinds.js';
import { roleKeyOf, serviceAccountKeysOf } from '../../kube/references.js';
import { hasOldPods, keepsOldPods, rollsOut } from '../../kube/rollout.js';
import { groupBy, memoized, sharedWhilePending } from '../../model/collections.js';
import { idOf, matchesAny, nameOf, type KubeObject, type ObjectId } from '../../model/object.js';
import { isChange } from '../../model/result.js';
import { predictedObjectOf } from '../apply/predicted.js';
import { isHook, kept, type Apply, type Declared, type Deletion, type Prune, type Update } from '../change.js';
import type { Catalog } from '../declare/catalog.js';
import type { Policy } from '../policy.js';
import { withOldTemplates } from './old-templates.js';
import { Running, usesOf, type Use } from './running.js';

const USED_BY_PODS = [
  'ConfigMap',
  'Secret',
  'ServiceAccount',
  'PersistentVolumeClaim',
  'PriorityClass.scheduling.k8s.io',
];

/** What holds up a deletion. `reason` is a clause. */
export interface PodUse {
  reason: string;
  /** The users are all on their way out. */
  isStopping: boolean;
}

/** The same objects, as the plan found them and as they are, or will be, at the time to prune. */
interface Workload {
  before: KubeObject;
  hasOldSide: boolean;
}

function describe({ user }: Use): string {
  return `${nameOf(idOf(user))} still uses it`;
}

function hasActiveJobs(object: KubeObject): boolean {
  return isKind(object, 'CronJob.batch') && Boolean(object.status?.active?.length);
}

export function keptForPods(deletion: Deletion, { reason }: Pick<PodUse, 'reason'>): Prune {
  return {
    ...kept(deletion, 'keep', `It is kept, as ${reason}. A later run prunes it once nothing does.`),
    isInUse: true,
  };
}

export class PodGuard {
  private readonly runningAtPlan: (namespace: string) => Promise<Running>;
  private readonly runningNow: (namespace: string) => Promise<Running>;

  private updates: Update[] = [];
  /** The candidates that are due for deletion, and what pods would have to use to need each. */
  private neededFor = new Map<string, string[]>();
  /** Removing an object to which a manifest still has an optional reference is meant to take effect on its pods. */
  private stillOptional = new Set<string>();

  constructor(private readonly context: { cluster: Cluster; catalog: Catalog; policy: Policy; declared: Declared[] }) {
    const read = (namespace: string): Promise<Running> =>
      Running.read(context.cluster, context.catalog.discovery, namespace);
    [this.runningAtPlan, this.runningNow] = [memoized(read), sharedWhilePending(read)];
  }

  /** Starts the reads for these candidates, so that they share a round trip with others. */
  preload(ids: ObjectId[]): void {
    for (const id of ids.filter((one) => this.guards(one)))
      for (const namespace of this.namespacesOf(id)) this.runningAtPlan(namespace).catch(() => undefined);
  }

  /** Keeps the candidates that will still be in use when the applies are done. */
  async plan(prunes: readonly Prune[], applies: readonly Apply[]): Promise<readonly Prune[]> {
    const { policy, cluster } = this.context;
    const deletions = prunes.filter((prune) => prune.type === 'delete');
    this.neededFor = this.findNeeds(deletions);
    if (this.neededFor.size === 0) return prunes;
    const declared = new Set(applies.map(({ key }) => key));
    this.updates = applies.filter((apply) => apply.type === 'update');
    this.stillOptional = new Set(applies.flatMap(({ wholeBody }) => usesOf(wholeBody).map(({ key }) => key)));

    // A destroy is refused over a guarded object, so that one is no reason to keep another.
    const isLeaving = ({ type }: Prune): boolean => type === 'delete' || (policy.isDestroy && type === 'guarded');
    const leaving = new Set(prunes.filter(isLeaving).map(({ key }) => key));
    const replaced = new Set(applies.filter((apply) => this.replacesPods(apply)).map(({ key }) => key));
    const isUnfinished = ({ key, live }: Update): boolean => rollsOut(live) && !replaced.has(key);
    const workloads = this.updates.map((update) => ({
      before: update.live,
      hasOldSide: hasActiveJobs(update.live) || (isUnfinished(update) && (isChange(update) || hasOldPods(update.live))),
    }));
    const oldTemplates = await Promise.all(
      this.updates.filter(isUnfinished).map((one) => withOldTemplates(one.live, predictedObjectOf(one), cluster)),
    );
    const oldUses = groupBy(oldTemplates.flat().flatMap(usesOf), ({ key }) => key);

    const stays = async ({ user }: Use, running: Running): Promise<boolean> => {
      const { keys, state } = await running.lineageOf(user, (key) => leaving.has(key) || declared.has(key));
      const goes = (key: string): boolean => leaving.has(key) || replaced.has(key);
      return state === 'running' && ![...keys, namespaceKey(user.metadata.namespace ?? '')].some(goes);
    };
    const reasonToKeep = async (deletion: Deletion): Promise<string | undefined> => {
      const old = this.usesFor(deletion, (key) => oldUses.get(key) ?? [])[0];
      if (old) return `the old side of the rollout of ${describe(old)}`;
      for (const running of await Promise.all(this.namespacesOf(deletion.id).map(this.runningAtPlan))) {
        for (const use of this.usesFor(deletion, (key) => running.usesOf(key)))
          if (await stays(use, running)) return describe(use);
        const reason = this.reasonByStatus(deletion, workloads, running);
        if (reason) return reason;
      }
      return undefined;
    };
    return Promise.all(
      prunes.map(async (prune) => {
        const reason = prune.type === 'delete' && this.neededFor.has(prune.key) && (await reasonToKeep(prune));
        if (!reason) return prune;
        if (!policy.isDestroy) return keptForPods(prune, { reason });
        const message = `It is kept, as ${reason}. Stop that first, or add ${nameOf(prune.id)} to allow-delete.`;
        return { ...kept(prune, 'guarded', message), isInUse: true };
      }),
    );
  }

  /** What uses the candidate now. `seen` has the declared objects as the run last saw them. */
  async check(deletion: Deletion, seen: ReadonlyMap<string, KubeObject>): Promise<PodUse | undefined> {
    if (deletion.cause !== 'prune' || !this.neededFor.has(deletion.key)) return undefined;
    let stopping: PodUse | undefined;
    for (const running of await Promise.all(this.namespacesOf(deletion.id).map(this.runningNow))) {
      for (const use of this.usesFor(deletion, (key) => running.usesOf(key))) {
        // The plan of a destroy has shown that every user goes with it, though an operator may take its time.
        const isStopping =
          this.context.policy.isDestroy || (await running.lineageOf(use.user, () => false)).state === 'stopping';
        if (!isStopping) return { reason: describe(use), isStopping };
        stopping ??= { reason: describe(use), isStopping };
      }
      const workloads =
        running.lists.pods && running.lists.jobs
          ? []
          : this.updates.map(({ key, live }) => {
              const now = seen.get(key) ?? live;
              return { before: live, hasOldSide: hasActiveJobs(now) || hasOldPods(now) };
            });
      const reason = this.reasonByStatus(deletion, workloads, running);
      if (reason) return { reason, isStopping: false };
    }
    return stopping;
  }

  private guards(id: ObjectId): boolean {
    const { prune, isEphemeral, isDestroy, allowDelete } = this.context.policy;
    return prune && !isEphemeral && isKind(id, ...USED_BY_PODS) && !(isDestroy && matchesAny(allowDelete, id));
  }

  /** For a cluster-wide object they are those of the manifests, as the cost must not follow the cluster's size. */
  private namespacesOf({ namespace }: ObjectId): string[] {
    return namespace ? [namespace] : [...new Set(this.context.declared.flatMap(({ id }) => id.namespace || []))];
  }

  /** The bindings and roles that go with a ServiceAccount stay as long as it does. */
  private findNeeds(deletions: Deletion[]): Map<string, string[]> {
    const needs = new Map(deletions.filter(({ id }) => this.guards(id)).map(({ key }) => [key, [key]]));
    for (const { key, live } of this.context.policy.isDestroy ? [] : deletions) {
      if (!isKind(live, ...BINDING_KINDS)) continue;
      const accounts = serviceAccountKeysOf(live).filter((account) => needs.has(account));
      for (const granting of accounts.length > 0 ? [key, roleKeyOf(live)] : [])
        needs.set(granting, [...(needs.get(granting) ?? []), ...accounts]);
    }
    return needs;
  }

  private usesFor({ key }: Deletion, usesOfKey: (key: string) => Use[]): Use[] {
    const uses = this.neededFor.get(key)?.flatMap(usesOfKey) ?? [];
    return uses.filter((use) => !(use.optional && this.stillOptional.has(use.key)));
  }

  /** Whether none of its present pods is left on an old template when the run comes to prune. */
  private replacesPods(apply: Apply): boolean {
    if (apply.type === 'replace') return true;
    const isAwaited = apply.declared.options.wait && this.context.policy.wait;
    if (apply.type !== 'update' || !isAwaited || isHook(apply)) return false;
    return isCustom(apply.id) ? isChange(apply) : rollsOut(apply.live) && !keepsOldPods(predictedObjectOf(apply));
  }

  /** Without permission to list what runs, a workload's status tells that it has an old side, but not what that uses. */
  private reasonByStatus(deletion: Deletion, workloads: Workload[], { lists }: Running): string | undefined {
    if (lists.pods && lists.jobs) return undefined;
    const { namespace } = deletion.id;
    const mayUse = ({ before, hasOldSide }: Workload): boolean => {
      const isListed = isKind(before, 'CronJob.batch') ? lists.jobs : lists.pods;
      if (!hasOldSide || isListed || (namespace && before.metadata.namespace !== namespace)) return false;
      const isFromEarlierDeploy = !lists.pods && (hasOldPods(before) || hasActiveJobs(before));
      return (
        isFromEarlierDeploy ||
        this.usesFor(deletion, (key) => usesOf(before).filter((use) => use.key === key)).length > 0
      );
    };
    const { before } = workloads.find(mayUse) ?? {};
    const unlisted = lists.pods ? 'Jobs' : 'pods';
    return before && `old pods of ${nameOf(idOf(before))} may still use it (this user may not list ${unlisted})`;
  }
}
