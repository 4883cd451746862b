/** For each key, the edges to what it waits for. */
type Graph<E extends { key: string } = { key: string }> = Map<string, E[]>;

export interface Sorted {
  /** Prerequisites first. */
  sorted: string[];
  /** The members of a cycle, and all that wait for one. */
  tangled: Set<string>;
}

const LONGEST_TRAIL = 20;

function reversed(graph: Graph): Graph {
  const followers: Graph = new Map([...graph.keys()].map((key) => [key, []]));
  for (const [key, edges] of graph) for (const edge of edges) followers.get(edge.key)?.push({ key });
  return followers;
}

function sort(graph: Graph): Sorted {
  const unmet = new Map([...graph].map(([key, edges]) => [key, edges.length]));
  const followers = reversed(graph);
  const sorted = [...graph.keys()].filter((key) => unmet.get(key) === 0);
  for (const done of sorted) {
    unmet.delete(done);
    for (const { key } of followers.get(done) ?? []) {
      unmet.set(key, (unmet.get(key) ?? 0) - 1);
      if (unmet.get(key) === 0) sorted.push(key);
    }
  }
  return { sorted, tangled: new Set(unmet.keys()) };
}

/** Sorts, after taking out of `graph` those edges in and between cycles that `isFirm` does not protect. */
export function untangle<E extends { key: string }>(graph: Graph<E>, isFirm: (edge: E) => boolean): Sorted {
  const first = sort(graph);
  if (first.tangled.size === 0) return first;
  const knot = new Set([...sort(reversed(graph)).tangled].filter((key) => first.tangled.has(key)));
  for (const key of knot) graph.set(key, graph.get(key)?.filter((edge) => isFirm(edge) || !knot.has(edge.key)) ?? []);
  return sort(graph);
}

/** The way from a tangled key until it meets itself. A very long one ends in an ellipsis. */
export function cycleFrom(start: string, graph: Graph, tangled: Set<string>): string[] {
  const trail = new Set<string>();
  let key = start;
  while (!trail.has(key)) {
    if (trail.size === LONGEST_TRAIL) return [...trail, '…'];
    trail.add(key);
    key = graph.get(key)?.find((edge) => tangled.has(edge.key))?.key ?? key;
  }
  return [...trail, key];
}
