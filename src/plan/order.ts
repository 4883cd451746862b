import { keyOf, nameOf } from '../model/identity.js';
import { Annotation } from '../model/marks.js';
import { invalid, isPlanned, skipped, type Apply, type Change, type Removal } from './change.js';
import { readableDependenciesOf, sourceOfAnnotation } from './directives.js';
import { isCustom, isKind, namespaceKey, Rank, rankOf } from './kinds.js';
import { isBinding, podNeedsOf, roleKeyOf } from './references.js';
import { Sources } from './sources.js';
import { mayIntercept } from './webhooks.js';

export interface Edge {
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

/** Prerequisites first. `tangled` are the members of a cycle, and all that wait for one. */
function sortByEdges(edges: Map<string, Edge[]>): { sorted: string[]; tangled: Set<string> } {
  const unmet = new Map([...edges].map(([key, after]) => [key, after.length]));
  const followers = new Map<string, string[]>([...edges.keys()].map((key) => [key, []]));
  for (const [key, after] of edges) for (const edge of after) followers.get(edge.key)?.push(key);
  const sorted = [...edges.keys()].filter((key) => unmet.get(key) === 0);
  for (const key of sorted) {
    unmet.delete(key);
    for (const follower of followers.get(key) ?? []) {
      unmet.set(follower, (unmet.get(follower) ?? 0) - 1);
      if (unmet.get(follower) === 0) sorted.push(follower);
    }
  }
  return { sorted, tangled: new Set(unmet.keys()) };
}

/** Sorts, after dropping those edges in a cycle that `isFirm` does not protect. */
function untangle(edges: Map<string, Edge[]>, isFirm: (edge: Edge) => boolean): ReturnType<typeof sortByEdges> {
  const first = sortByEdges(edges);
  if (first.tangled.size === 0) return first;
  for (const key of first.tangled)
    edges.set(key, edges.get(key)?.filter((edge) => isFirm(edge) || !first.tangled.has(edge.key)) ?? []);
  return sortByEdges(edges);
}

function cycleFrom(start: string, edges: Map<string, Edge[]>, tangled: Set<string>): string[] {
  const trail = new Set<string>();
  let key = start;
  for (; !trail.has(key); key = edges.get(key)?.find((edge) => tangled.has(edge.key))?.key ?? key) trail.add(key);
  return [...trail, key];
}

/** Works out what each declared object waits for, and rules out those that cannot have it. */
export function orderApplies(
  planned: Apply[],
  rejected: Change[],
  partial = false,
): { applies: Apply[]; steps: Map<string, Step> } {
  const applies = new Map(planned.map((apply) => [apply.key, apply]));
  const known = new Map<string, Change>([...rejected, ...planned].map((change) => [change.key, change]));
  const sources = new Sources([...known.values()]);
  const edges = new Map<string, Edge[]>([...known.keys()].map((key) => [key, []]));
  const reject = (apply: Apply, message: string): void => {
    const { manifest, directives } = apply.declared;
    const source =
      directives.dependsOn.length > 0 ? sourceOfAnnotation(manifest, Annotation.dependsOn) : manifest.source;
    if (isPlanned(apply)) applies.set(apply.key, invalid(apply, message, source));
  };

  for (const apply of planned) {
    const { id, declared, awaits = '', wholeBody } = apply;
    const wanted = [
      ...declared.directives.dependsOn.map((one) => ({ key: keyOf(one), name: nameOf(one) })),
      ...declared.valueSources.map((selector) => sources.find(selector, id.namespace)),
    ];
    const outsider = wanted.find(({ key }) => !known.has(key));
    if (outsider && !partial) reject(apply, `It depends on ${outsider.name}, which is not in the manifests.`);
    const ready = [...wanted.map(({ key }) => key), namespaceKey(id.namespace), declared.definedBy ?? ''];
    const applied = [awaits, ...(isBinding(id) ? [roleKeyOf(wholeBody)] : podNeedsOf(wholeBody))];
    const among = (keys: string[], until: Edge['until']): Edge[] =>
      [...new Set(keys)].filter((key) => known.has(key)).map((key) => ({ key, until }));
    edges.set(apply.key, [...among(ready, 'ready'), ...among(applied, 'applied')]);
  }

  const { sorted, tangled } = untangle(edges, ({ until }) => until === 'ready');
  const nameByKey = (key: string): string =>
    nameOf(known.get(key)?.id ?? { group: '', kind: key, namespace: '', name: '' });
  for (const apply of planned.filter(({ key }) => tangled.has(key))) {
    reject(apply, `Its dependencies form a cycle: ${cycleFrom(apply.key, edges, tangled).map(nameByKey).join(' → ')}.`);
  }

  const webhooks = planned.filter(({ id }) => id.kind.endsWith('WebhookConfiguration'));
  const steps = new Map<string, Step>();
  for (const key of sorted) {
    const [apply, after = []] = [applies.get(key), edges.get(key)];
    if (!apply || !isPlanned(apply)) continue;
    const missing = after.filter((edge) => !steps.has(edge.key) && (edge.until === 'ready' || apply.needsWrite))[0];
    if (missing) {
      applies.set(key, skipped(apply, `It needs ${nameByKey(missing.key)}, which is not applied.`));
      continue;
    }
    const isGuarded = isCustom(apply.id) || isKind(apply.id, 'Ingress.networking.k8s.io');
    const admitted = isGuarded && webhooks.some(({ body }) => mayIntercept(body, apply.declared.resource));
    steps.set(key, stepAfter(key, admitted ? Rank.admitted : rankOf(apply.id), after, steps));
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
  const ranks = new Map(deletions.map(({ key, id }) => [key, isCustom(id) ? 0 : Rank.admitted - rankOf(id)]));
  // What must go before another object goes no later than that object's rank.
  for (const key of sorted.toReversed()) {
    for (const edge of edges.get(key) ?? [])
      ranks.set(edge.key, Math.min(ranks.get(edge.key) ?? 0, ranks.get(key) ?? 0));
  }
  return sorted.map((key) => ({ key, rank: ranks.get(key) ?? 0, holdsRank: true, after: edges.get(key) ?? [] }));
}
