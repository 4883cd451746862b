/** For each key, the edges to what it waits for. */
type Graph<E extends { key: string } = { key: string }> = Map<string, E[]>;

interface Sorted {
  /** Prerequisites first. */
  sorted: string[];
  /** The members of a cycle, and all that wait for one. */
  cyclic: Set<string>;
}

const LONGEST_PATH = 20;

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
  return { sorted, cyclic: new Set(unmet.keys()) };
}

/** Sorts, after taking out of `graph` those edges in and between cycles that `isRequired` does not protect. */
export function sortBreakingCycles<E extends { key: string }>(
  graph: Graph<E>,
  isRequired: (edge: E) => boolean,
): Sorted {
  const first = sort(graph);
  if (first.cyclic.size === 0) return first;
  const inCycles = new Set([...sort(reversed(graph)).cyclic].filter((key) => first.cyclic.has(key)));
  for (const key of inCycles)
    graph.set(key, graph.get(key)?.filter((edge) => isRequired(edge) || !inCycles.has(edge.key)) ?? []);
  return sort(graph);
}

/** The path from a key into its cycle. A very long one ends in an ellipsis. */
export function cycleFrom(start: string, graph: Graph, cyclic: Set<string>): string[] {
  const path = new Set<string>();
  let key = start;
  while (!path.has(key)) {
    if (path.size === LONGEST_PATH) return [...path, '…'];
    path.add(key);
    key = graph.get(key)?.find((edge) => cyclic.has(edge.key))?.key ?? key;
  }
  return [...path, key];
}
