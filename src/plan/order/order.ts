import { BINDING_KINDS, isCustom, isKind, namespaceKey } from '../../kube/kinds.js';
import { podDependenciesOf, roleKeyOf } from '../../kube/references.js';
import { mayIntercept } from '../../kube/webhooks.js';
import { Annotation } from '../../model/annotations.js';
import { keyOf, nameOf } from '../../model/identity.js';
import { invalid, isPlanned, skipped, type Apply, type Change, type Removal } from '../change.js';
import type { PlanRequest } from '../context.js';
import { readableDependenciesOf, sourceOfAnnotation } from '../declaring/directives.js';
import { Sources } from '../declaring/sources.js';
import { cycleFrom, untangle } from './graph.js';
import { DeletionRank, Rank, rankOf } from './rank.js';

interface Edge {
  key: string;
  until: 'applied' | 'ready';
}

/** One object's place in the order of a run. */
export interface Step {
  key: string;
  rank: number;
  /** Whether later ranks wait for it. One that itself waits for a workload may not, or the two could wait for ever. */
  holdsRank: boolean;
  after: Edge[];
}

/** An edge with the reason for it. */
interface Need extends Edge {
  /** The pod starts without the object, so it is waited for only if it is applied anyway. */
  optional?: boolean;
}

/** The key of one that cannot be found is empty or unknown. */
interface Dependency {
  key: string;
  name: string;
}

/** What the object was told to wait for: by its annotation, then by its expressions. */
function statedDependenciesOf({ id, declared }: Apply, sources: Sources): Dependency[] {
  return [
    ...declared.directives.dependsOn.map((one) => ({ key: keyOf(one), name: nameOf(one) })),
    ...declared.valueSources.map((selector) => sources.find(selector, id.namespace)),
  ];
}

function needsOf({ id, declared, awaits = '', wholeBody }: Apply, stated: string[]): Need[] {
  const needs = new Map<string, Need>();
  const add = (keys: string[], until: Edge['until'], optional?: boolean): void => {
    for (const key of keys) if (!needs.has(key)) needs.set(key, { key, until, optional });
  };
  add([...stated, namespaceKey(id.namespace), declared.definedBy ?? ''], 'ready');
  const used = isKind(id, ...BINDING_KINDS)
    ? [roleKeyOf(wholeBody)]
    : podDependenciesOf(wholeBody).map(({ key }) => key);
  add(
    [
      awaits,
      ...(isKind(id, ...BINDING_KINDS) || used.length === 0
        ? used
        : podDependenciesOf(wholeBody).flatMap(({ key, optional }) => (optional ? [] : key))),
    ],
    'applied',
  );
  add(used, 'applied', true);
  return [...needs.values()];
}

function rejectDependencies(apply: Apply, message: string): Apply {
  const { manifest, directives } = apply.declared;
  const source = directives.dependsOn.length > 0 ? sourceOfAnnotation(manifest, Annotation.dependsOn) : manifest.source;
  return isPlanned(apply) ? invalid(apply, message, source) : apply;
}

/** A webhook must be in force before what it guards is written. */
function ownRankOf({ id, declared }: Apply, webhooks: Apply[]): number {
  const mayBeGuarded = isCustom(id) || isKind(id, 'Ingress.networking.k8s.io');
  const isGuarded = mayBeGuarded && webhooks.some(({ body }) => mayIntercept(body, declared.resource));
  return isGuarded ? Rank.admitted : rankOf(id);
}

/** Works out what each declared object waits for, and rules out those that cannot have it. */
export function orderApplies(
  planned: Apply[],
  rejected: Change[],
  { partial, settings }: Pick<PlanRequest, 'partial' | 'settings'>,
): { applies: Apply[]; steps: Map<string, Step> } {
  const applies = new Map(planned.map((apply) => [apply.key, apply]));
  // The other rejected ones are Helm's tests and the like, which are no part of any deploy.
  const broken = rejected.filter(({ status }) => status === 'invalid');
  const known = new Map<string, Change>([...broken, ...planned].map((change) => [change.key, change]));
  const sources = new Sources([...known.values()]);
  const nameByKey = (key: string): string => {
    const change = known.get(key);
    return change ? nameOf(change.id) : key;
  };
  // With `hooks: false` the rest of the deploy goes ahead without them.
  const sittingOut = new Set(planned.filter((one) => one.dormant && !isPlanned(one)).map(({ key }) => key));

  const faultOfDependencies = ({ declared }: Apply, stated: Dependency[]): string | undefined => {
    const outsider = partial ? undefined : stated.find(({ key }) => !known.has(key));
    if (outsider) return `It depends on ${outsider.name}, which is not in the manifests.`;
    const valueSources = stated.slice(declared.directives.dependsOn.length);
    const hook = valueSources.find(({ key }) => applies.get(key)?.declared.directives.hook);
    return hook && `It uses values of ${hook.name}, which is a hook, and so may be gone on the next deploy.`;
  };

  const needs = new Map<string, Need[]>([...known.keys()].map((key) => [key, []]));
  for (const apply of planned) {
    const stated = statedDependenciesOf(apply, sources);
    const fault = faultOfDependencies(apply, stated);
    if (fault) applies.set(apply.key, rejectDependencies(apply, fault));
    const keys = stated.map(({ key }) => key);
    needs.set(
      apply.key,
      needsOf(apply, keys).filter(({ key }) => known.has(key) && !sittingOut.has(key)),
    );
  }

  const { sorted, tangled } = untangle(needs, ({ until }) => until === 'ready');
  for (const apply of [...applies.values()].filter(({ key }) => tangled.has(key))) {
    const cycle = cycleFrom(apply.key, needs, tangled).map(nameByKey).join(' → ');
    applies.set(apply.key, rejectDependencies(apply, `Its dependencies form a cycle: ${cycle}.`));
  }

  // A run that waits for no server cannot wait for a new webhook's either, so what that would guard goes in before it.
  const webhooks = planned.filter(
    ({ id, live }) => id.kind.endsWith('WebhookConfiguration') && (settings.wait || live),
  );
  const steps = new Map<string, Step>();
  for (const key of sorted) {
    const [apply, after = []] = [applies.get(key), needs.get(key)];
    if (!apply || !isPlanned(apply)) continue;
    const missing = after.find(
      (need) => !steps.has(need.key) && (need.until === 'ready' || (apply.needsWrite && !need.optional)),
    );
    if (missing) applies.set(key, skipped(apply, `It needs ${nameByKey(missing.key)}, which is not applied.`));
    else steps.set(key, stepAfter(key, ownRankOf(apply, webhooks), after, steps));
  }
  return { applies: [...applies.values()], steps };
}

function stepAfter(key: string, ownRank: number, edges: Edge[], steps: Map<string, Step>): Step {
  const step: Step = { key, rank: ownRank, holdsRank: true, after: [] };
  for (const edge of edges) {
    const earlier = steps.get(edge.key);
    if (!earlier) continue;
    const mayTakeLong = edge.until === 'ready' && earlier.rank > Rank.foundation;
    step.after.push(edge);
    step.rank = Math.max(step.rank, earlier.rank);
    step.holdsRank &&= earlier.holdsRank && earlier.rank <= ownRank && !mayTakeLong;
  }
  return step;
}

/** Custom resources go first, while their operator, its rights and its webhooks still work. Then the kinds, backwards. */
export function orderDeletions(deletions: Removal[]): Step[] {
  const edges = new Map<string, Edge[]>(deletions.map(({ key }) => [key, []]));
  for (const { key, live } of deletions) {
    for (const dependency of live ? readableDependenciesOf(live) : [])
      edges.get(keyOf(dependency))?.push({ key, until: 'ready' });
  }
  const { sorted } = untangle(edges, () => false);
  const ownRank = ({ id, earlyRank }: Removal): number =>
    earlyRank ?? (isCustom(id) ? DeletionRank.custom : Rank.admitted - rankOf(id));
  const ranks = new Map(deletions.map((removal) => [removal.key, ownRank(removal)]));
  // What must go before another object goes no later than that object's rank.
  for (const key of sorted.toReversed()) {
    for (const edge of edges.get(key) ?? [])
      ranks.set(edge.key, Math.min(ranks.get(edge.key) ?? 0, ranks.get(key) ?? 0));
  }
  return sorted.map((key) => ({ key, rank: ranks.get(key) ?? 0, holdsRank: true, after: edges.get(key) ?? [] }));
}
