import type { Address } from '../cluster/api.js';
import { labelOf, type Inventory } from '../inventory/inventory.js';
import { isKind } from '../kube/kinds.js';
import type { Notice } from '../model/events.js';
import type { ManifestSet } from '../model/manifest.js';
import { annotationOf } from '../model/object.js';
import { isChange } from '../model/result.js';
import { Autoscalers } from './applies/autoscalers.js';
import { planHooks } from './applies/hooks.js';
import { HELM_RELEASE, withTrueChecksums } from './applies/invented.js';
import { Judge } from './applies/judge.js';
import { planObject, readLive } from './applies/plan-object.js';
import { resolveKnownValues } from './applies/values.js';
import { adviseOn, withEvictions } from './applies/workloads.js';
import { isPlanned, type Apply, type Change, type Declared, type Removal } from './change.js';
import type { PlanContext, PlanRequest } from './context.js';
import { DataGuard } from './data-guard.js';
import { Catalog } from './declaring/catalog.js';
import { Declarations } from './declaring/declare.js';
import { LiveObjects } from './live.js';
import { orderApplies, type Step } from './order/order.js';
import { planLeftovers } from './removals/leftovers.js';
import { settleRemovals } from './removals/removals.js';
import { tryDeletions } from './removals/trial-deletion.js';
import { spareForUnapplied } from './removals/unapplied.js';
import { MutatingWebhooks } from './webhooks.js';

/** What a run is to do. `plan` prints this value, and `apply` carries it out. */
export interface Plan {
  applies: Apply[];
  /** The planned applies in order, prerequisites first. */
  steps: Map<string, Step>;
  removals: Removal[];
  /** Documents that never became an apply. */
  rejected: Change[];
  /** Entries of the inventory whose objects are gone, or are declared under another name. */
  forgotten: string[];
  /** Whether a chart's install hooks run, and not its upgrade hooks. */
  isInstall: boolean;
  warnings: Notice[];
  /** The manifests as they were read, before any value from the cluster went into them. */
  declared: Declared[];
  /** For changes that are planned again during the run. */
  context: PlanContext;
  declarations: Declarations;
}

type Manifests = Pick<ManifestSet, 'manifests' | 'errors'>;

interface Facts {
  declared: Declared[];
  declarations: Declarations;
  context: PlanContext;
}

/** The inventory, the live objects and the webhooks are read side by side, in one round trip. */
async function gatherFacts(
  request: PlanRequest,
  set: Manifests,
  address: Address,
  readInventory: () => Promise<Inventory>,
): Promise<Facts> {
  const { cluster, settings, redactor } = request;
  const live = new LiveObjects(cluster, labelOf(address), redactor);
  const readDeclared = async (): Promise<Omit<Facts, 'context'> & { catalog: Catalog }> => {
    const catalog = new Catalog(
      await cluster.discover(),
      set.manifests.map(({ object }) => object),
    );
    const declarations = new Declarations(catalog, request.namespace, address);
    declarations.addFindings(set.errors);
    const declared = declarations.add(set.manifests);
    const readable = declared.filter(({ manifest }) => !manifest.pending?.countUnknown);
    await live.preload(
      readable.flatMap(({ id, key, servedAs }) => (servedAs ? [{ id, key, resource: servedAs }] : [])),
    );
    return { catalog, declarations, declared };
  };
  const [inventory, webhooks, { catalog, declarations, declared }] = await Promise.all([
    readInventory(),
    MutatingWebhooks.read(cluster),
    readDeclared(),
  ]);

  redactor.disclose([address, ...declared.map(({ id }) => id), ...inventory.entries.values()]);
  const declaredKeys = new Set(declared.map(({ key }) => key));
  const coming = new Set(request.comingNamespaces);
  const context: PlanContext = {
    ...request,
    ...{ inventory, catalog, live, webhooks },
    autoscalers: new Autoscalers(
      cluster,
      declared,
      (key) => settings.prune && inventory.entries.has(key) && !declaredKeys.has(key),
    ),
    dataGuard: new DataGuard(cluster, catalog.discovery, settings.allowDelete),
    isComing: (namespace) => coming.has(namespace) && !request.freshNamespaces.has(namespace),
    forbidden: new Set(),
  };
  const namespaces = declared.filter(({ id }) => isKind(id, 'Namespace'));
  // A Namespace that cannot be read is reported when it is planned.
  await Promise.all(
    namespaces.map(async (one) => (await readLive(one, context).catch(() => true)) ?? coming.add(one.id.name)),
  );
  return { declared, declarations, context };
}

async function planDeclared({
  declared,
  declarations,
  context,
}: Facts): Promise<{ applies: Apply[]; hooks: Declared[] }> {
  const plan = (some: Declared[]): Promise<Apply[]> =>
    Promise.all(some.filter(({ directives }) => !directives.hook).map((one) => planObject(one, context)));
  const known = declared.filter(({ manifest }) => !manifest.pending);
  const pending = declared.filter(({ manifest }) => manifest.pending);
  const planned = await withTrueChecksums(await plan(known), context);
  const { applies, unresolved } = await resolveKnownValues(pending, planned, declarations, context);
  return {
    applies: [...applies, ...(await plan(unresolved))],
    hooks: [...known, ...unresolved].filter(({ directives }) => directives.hook),
  };
}

/** Reads the cluster and decides every change. It writes nothing. */
export async function makePlan(
  request: PlanRequest,
  set: Manifests,
  address: Address,
  readInventory: () => Promise<Inventory>,
): Promise<Plan> {
  const facts = await gatherFacts(request, set, address, readInventory);
  const { context, declarations } = facts;
  const { entries, history } = context.inventory;
  const named = new Set([...facts.declared, ...declarations.rejected].map(({ key }) => key));
  const unnamed = [...entries].filter(([key]) => !named.has(key)).map(([, id]) => id);
  const [{ applies: ordinary, hooks }, leftovers] = await Promise.all([
    planDeclared(facts),
    planLeftovers(unnamed, context),
  ]);

  const { removals, forgotten } = await settleRemovals(leftovers, { applies: ordinary, hooks, declarations }, context);
  const takesOverRelease = ordinary.some(({ live }) => live && annotationOf(live, HELM_RELEASE));
  const deploy = {
    isInstall: Boolean(history.installing) && !takesOverRelease,
    changesSomething: [...ordinary, ...removals].some((change) => isPlanned(change) && isChange(change)),
  };
  const planned = [...ordinary, ...(await planHooks(hooks, deploy, context))];
  const judge = new Judge([...planned, ...removals], context);
  const ordered = orderApplies(
    planned.map((apply) => judge.decide(apply)),
    declarations.rejected,
    request,
  );
  const { rejected } = declarations;
  const unapplied = [...rejected, ...ordered.applies.filter((apply) => !isPlanned(apply))];
  const [applies, warnings, checkedRemovals] = await Promise.all([
    withEvictions(ordered.applies, context),
    adviseOn(ordered.applies, context),
    spareForUnapplied(removals, unapplied, context).then((spared) => tryDeletions(spared, context)),
  ]);
  return {
    applies,
    steps: ordered.steps,
    removals: checkedRemovals,
    rejected,
    forgotten,
    isInstall: deploy.isInstall,
    warnings,
    declared: facts.declared,
    context,
    declarations,
  };
}
