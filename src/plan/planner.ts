import type { Cluster } from '../cluster/api.js';
import type { Assess } from '../health/health.js';
import { isFromHelmRelease } from '../helm/release.js';
import { labelOf } from '../inventory/inventory.js';
import type { InventoryStore } from '../inventory/store.js';
import { ApiError, ignoring } from '../kube/errors.js';
import { isKind } from '../kube/kinds.js';
import { MUTATING_WEBHOOKS, type Resource } from '../kube/resources.js';
import { UserError } from '../model/errors.js';
import type { ObjectId } from '../model/identity.js';
import type { ManifestSet, ObjectLookup } from '../model/manifest.js';
import type { KubeObject } from '../model/object.js';
import type { Redactor } from '../model/redactor.js';
import { Autoscalers } from './apply/autoscalers.js';
import { withChecksumsCorrected } from './apply/checksums.js';
import { draft, draftCreation } from './apply/draft.js';
import { DryRunErrors } from './apply/dry-run-errors.js';
import { planDueHook, planHooks } from './apply/hooks.js';
import { planObject, readLive } from './apply/plan-object.js';
import { resolveKnownValues } from './apply/values.js';
import { planStuckPods, warningsOn } from './apply/workloads.js';
import {
  isApply,
  isHook,
  isPlanned,
  isPlannedChange,
  type Apply,
  type Change,
  type Declared,
  type Deletion,
  type Orphan,
  type Prune,
} from './change.js';
import type { PlanContext } from './context.js';
import { Catalog } from './declare/catalog.js';
import { Declarations } from './declare/declarations.js';
import { LiveObjects } from './live.js';
import { orderApplies } from './order/order.js';
import type { Plan } from './plan.js';
import type { Policy } from './policy.js';
import { backOff, propagationTime } from './propagation.js';
import { blockersFirst, planPrunes, readCandidates } from './prune/candidates.js';
import { DataGuard } from './prune/data-guard.js';
import { dryRunDeletions } from './prune/dry-run.js';
import { checkDeletion } from './prune/guards.js';
import { keepForUnapplied } from './prune/unapplied.js';

export interface PlanRequest {
  policy: Policy;
  manifests: Pick<ManifestSet, 'manifests' | 'errors'>;
  /** For objects that name none. */
  namespace: string;
  store: Pick<InventoryStore, 'address' | 'read'>;
  /** Namespaces that `create-namespace` is yet to make. */
  missingNamespaces?: Iterable<string>;
  /** The inventory's own Namespace, if this run had to make it before it could take the lock. */
  createdNamespace?: string;
}

export interface PlannerClients {
  cluster: Cluster;
  redactor: Redactor;
  assess: Assess;
  signal: AbortSignal;
}

/** Reads the cluster and decides every change, first for the plan and again as a run goes on. It writes nothing. */
export class Planner {
  /** The changes that the run has made so far. */
  private readonly applied = new Map<string, Change>();

  private constructor(
    private readonly context: PlanContext,
    private readonly declarations: Declarations,
    private readonly declared: Declared[],
    private readonly signal: AbortSignal,
  ) {}

  /** Reads the inventory, the live objects and the webhooks side by side, in one round trip. */
  static async open(request: PlanRequest, clients: PlannerClients): Promise<Planner> {
    const { policy, manifests, namespace, store, createdNamespace } = request;
    const { cluster, redactor, assess, signal } = clients;
    const live = new LiveObjects(cluster, labelOf(store.address), redactor);
    const readDeclared = async (): Promise<[Catalog, Declarations, Declared[]]> => {
      const catalog = new Catalog(await cluster.discover(), manifests.manifests);
      const declarations = new Declarations(catalog, namespace, store.address);
      declarations.addErrors(manifests.errors);
      const declared = declarations.add(manifests.manifests);
      const named = declared.filter(({ manifest }) => !manifest.pending?.countUnknown);
      await live.preload(named.map(({ id, servedAs }) => [id, servedAs]));
      return [catalog, declarations, declared];
    };
    const [inventory, webhooks, [catalog, declarations, declared]] = await Promise.all([
      store.read(),
      cluster.list(MUTATING_WEBHOOKS).catch(ignoring(() => true)),
      readDeclared(),
    ]);

    // Discovery is older than the lock. If another run has added a CRD since, its objects would be taken for gone.
    const unknown = [...inventory.entries.values()].filter(({ group, kind }) => !catalog.discovery.find(group, kind));
    const discovery = unknown.length > 0 && !policy.isPreview && (await cluster.discover({ refresh: true }));
    if (discovery && unknown.some(({ group, kind }) => discovery.find(group, kind)))
      return Planner.open(request, clients);

    const missingNamespaces = new Set(request.missingNamespaces);
    for (const { id, servedAs } of declared.filter(({ id }) => isKind(id, 'Namespace'))) {
      // A Namespace that cannot be read is reported when it is planned.
      if (!(await live.read(id, servedAs).catch(() => true))) missingNamespaces.add(id.name);
    }
    redactor.disclose([store.address, ...declared.map(({ id }) => id), ...inventory.entries.values()]);
    const declaredKeys = new Set(declared.map(({ key }) => key));
    const isPruned = (key: string): boolean => policy.prune && inventory.entries.has(key) && !declaredKeys.has(key);
    const context: PlanContext = {
      ...{ cluster, redactor, assess, policy, namespace, inventory, catalog, live, missingNamespaces },
      autoscalers: new Autoscalers(cluster, declared, isPruned),
      mutatingWebhooks: webhooks?.items ?? [],
      dataGuard: new DataGuard(cluster, catalog.discovery, policy.allowDelete),
      // Once there is an inventory, another run has got there first, and what is in the Namespace is not new.
      createdNamespaces: new Set(createdNamespace && !inventory.exists ? [createdNamespace] : []),
      forbidden: new Set(),
    };
    return new Planner(context, declarations, declared, signal);
  }

  async plan(): Promise<Plan> {
    const { context, declarations, declared } = this;
    const { policy, inventory } = context;
    const [{ applies: ordinary, hooks }, candidates] = await Promise.all([
      this.planDeclared(),
      readCandidates([...declared, ...declarations.rejected], context),
    ]);
    const { rejected, hasUnidentified } = declarations;
    const staying = [...ordinary, ...hooks.map((hook) => draftCreation(hook, context))];
    const { prunes, absent } = planPrunes(candidates, { staying, rejected, hasUnidentified }, context);
    const isInstall = Boolean(inventory.history.installing) && !ordinary.some(({ live }) => isFromHelmRelease(live));

    const withHooks = async (changesSomething: boolean): Promise<Pick<Plan, 'applies' | 'steps' | 'prunes'>> => {
      const planned = [...ordinary, ...(await planHooks(hooks, { changesSomething, isInstall }, context))];
      const errors = new DryRunErrors([...planned, ...prunes], context.redactor);
      const { applies, steps } = orderApplies(planned.map(errors.classify), rejected, policy);
      const unapplied = [...rejected, ...applies.filter((apply) => !isPlanned(apply))];
      return { applies, steps, prunes: await this.keepForUnapplied(blockersFirst(prunes, applies), unapplied) };
    };
    const changesSomething = (...changes: (readonly Change[])[]): boolean =>
      changes.flat().some((change) => isPlannedChange(change) && !isHook(change));
    // A hook may be what makes the server accept a change, so hooks are planned before any change is ruled out.
    const mayChange = changesSomething(ordinary, prunes);
    let changes = await withHooks(mayChange);
    if (mayChange && hooks.length > 0 && !changesSomething(changes.applies, changes.prunes))
      changes = await withHooks(false);

    const { applies, steps } = changes;
    const [stuckPods, warnings, checked] = await Promise.all([
      planStuckPods(applies, context),
      warningsOn(applies, context),
      dryRunDeletions(changes.prunes, context),
    ]);
    return {
      ...{
        policy,
        inventory,
        declared,
        applies,
        steps,
        rejected,
        stuckPods,
        absent,
        hasUnidentified,
        isInstall,
        warnings,
      },
      prunes: checked,
      isEstimate: context.forbidden.size > 0,
    };
  }

  /** To be told of each change that the run makes, as later ones are planned on top of it. */
  noteApplied(change: Change): void {
    this.applied.set(change.key, change);
    if (isKind(change.id, 'Namespace') && change.action === 'create') this.noteNamespaceCreated(change.id.name);
  }

  noteNamespaceCreated(name: string): void {
    this.context.missingNamespaces.delete(name);
    this.context.createdNamespaces.add(name);
  }

  /**
   * Plans one object again, now that what it waited for is in effect, or after a conflict. Then there is no dry run:
   * the write that follows is checked by the server anyway, and a busy controller would win every slower race.
   */
  async replan(earlier: Apply, after: 'waiting' | 'conflict', declared = earlier.declared): Promise<Apply> {
    const { context } = this;
    const served = { ...declared, servedAs: declared.resource };
    const { awaits, corrections } = earlier;
    const wasAbsent = earlier.type === 'create' && earlier.action === 'create' && !earlier.terminating;
    for (let failures = 0, started = performance.now(); ; await backOff(failures++, this.signal)) {
      if (after === 'conflict' || !wasAbsent || this.applied.has(declared.key)) context.live.forget(declared.key);
      if (after === 'conflict') return draft(served, await readLive(served, context), context, corrections);
      const apply = { ...(await (declared.options.hook ? planDueHook : planObject)(served, context)), awaits };
      if (performance.now() - started >= this.propagationTime(apply.error, apply)) return apply;
    }
  }

  /** Checks deferred changes, now that the plan's Namespaces and CRDs are in effect. */
  replanDeferred(deferred: readonly Apply[], { applies, prunes }: Plan): Promise<Apply[]> {
    const toCome = [...applies, ...prunes].filter(({ key }) => !this.applied.has(key));
    const errors = new DryRunErrors(toCome, this.context.redactor);
    return Promise.all(deferred.map(async (earlier) => errors.classify(await this.replan(earlier, 'waiting'))));
  }

  /** The instances of a manifest whose values the cluster can now supply. Throws a `UserError` for an invalid one. */
  resolve(declared: Declared, lookup: ObjectLookup): Declared[] {
    const before = this.declarations.rejected;
    const instances = this.declarations.resolve(declared, lookup);
    const rejected = this.declarations.rejected[before.length];
    if (rejected) throw new UserError(rejected.message);
    return instances;
  }

  /** How long an error may only mean that the server has yet to notice what this run wrote a moment ago. */
  propagationTime(error: unknown, change: Change): number {
    return error instanceof ApiError && isApply(change) ? propagationTime(error, change, this.applied) : 0;
  }

  /** Holds a deletion against its guards, at the moment it is to be sent. */
  checkDeletion(planned: Deletion | Orphan): Promise<Prune> {
    return checkDeletion(planned, this.context);
  }

  /** Keeps the prune candidates that invalid and skipped objects may still need. */
  keepForUnapplied(prunes: readonly Prune[], unapplied: Change[]): Promise<readonly Prune[]> {
    return keepForUnapplied(prunes, unapplied, this.context);
  }

  /** The object as the plan read it. Undefined when the cluster does not serve its kind. */
  async read(id: ObjectId): Promise<{ resource: Resource; live?: KubeObject } | undefined> {
    const resource = this.context.catalog.discovery.find(id.group, id.kind);
    return resource && { resource, live: await this.context.live.read(id, resource) };
  }

  /** Plans all but the hooks, which depend on what the rest does. */
  private async planDeclared(): Promise<{ applies: Apply[]; hooks: Declared[] }> {
    const { context, declared, declarations } = this;
    const plan = (some: Declared[]): Promise<Apply[]> =>
      Promise.all(some.filter(({ options }) => !options.hook).map((one) => planObject(one, context)));
    const known = declared.filter(({ manifest }) => !manifest.pending);
    const pending = declared.filter(({ manifest }) => manifest.pending);
    const planned = await withChecksumsCorrected(await plan(known), context);
    const { applies, unresolved } = await resolveKnownValues(pending, planned, declarations, context);
    return {
      applies: [...applies, ...(await plan(unresolved))],
      hooks: [...known, ...unresolved].filter(({ options }) => options.hook),
    };
  }
}
