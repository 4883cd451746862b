import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { setImmediate as tick } from 'node:timers/promises';
import { Scheduler } from '../../src/applier/scheduler.js';
import { idOf, keyOf } from '../../src/model/object.js';
import type { Apply } from '../../src/plan/change.js';
import { orderApplies } from '../../src/plan/order/order.js';
import { rankOf } from '../../src/plan/order/rank.js';

const KINDS = [
  ['apiextensions.k8s.io/v1', 'CustomResourceDefinition'],
  ['v1', 'ConfigMap'],
  ['v1', 'ConfigMap'],
  ['apps/v1', 'Deployment'],
  ['apps/v1', 'Deployment'],
  ['admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration'],
  ['example.com/v1', 'Gadget'],
];
const EVERYTHING = [{ rules: [{ apiGroups: ['*'], resources: ['*'] }] }];

const others = (most: number) => fc.uniqueArray(fc.nat(11), { maxLength: most });
const node = fc.record({
  kind: fc.constantFrom(...KINDS),
  dependsOn: fc.oneof(fc.constant<number[]>([]), others(2)),
  mounts: others(3),
  fate: fc.constantFrom('good', 'good', 'good', 'good', 'good', 'good', 'invalid', 'refused', 'unhealthy', 'stuck'),
  ticks: fc.nat(3),
});
const graphs = fc.array(node, { minLength: 1, maxLength: 12, size: 'max' }).map((nodes) => {
  const ids = nodes.map(({ kind: [apiVersion, kind] }, index) =>
    idOf({ apiVersion: apiVersion, kind: kind, metadata: { name: `n${index}`, namespace: 'shop' } }),
  );
  return nodes.map(({ kind, dependsOn, mounts, fate, ticks }, index) => {
    const id = ids[index];
    const stated = dependsOn.flatMap((other) => ids[other] ?? []);
    const mounted = mounts.flatMap((other) =>
      id.kind === 'Deployment' && ids[other]?.kind === 'ConfigMap' ? ids[other] : [],
    );
    const volumes = mounted.map(({ name }) => ({ configMap: { name } }));
    const body = {
      apiVersion: kind[0],
      kind: id.kind,
      metadata: id,
      spec: { containers: [], volumes },
      webhooks: EVERYTHING,
    };
    const declared = { options: { dependsOn: stated }, valueSources: [], manifest: { source: {} }, resource: id };
    const status = fate === 'invalid' ? 'invalid' : 'planned';
    const apply = { id, key: keyOf(id), status, needsWrite: true, declared, body, wholeBody: body } as unknown as Apply;
    return { key: apply.key, apply, stated: stated.map(keyOf), mounted: mounted.map(keyOf), fate, ticks };
  });
});
type Graph = typeof graphs extends fc.Arbitrary<infer T> ? T : never;
const RUNS = { seed: 7, numRuns: 500 };

/** All that can be reached from a key in one edge or more. */
function reach(start: string, edgesOf: (key: string) => string[]) {
  const reached = new Set(edgesOf(start));
  for (const key of reached) edgesOf(key).forEach((next) => reached.add(next));
  return reached;
}

function order(graph: Graph) {
  const nodes = new Map(graph.map((one) => [one.key, one]));
  const stated = (key: string) => nodes.get(key)!.stated;
  const all = (key: string) => [...stated(key), ...nodes.get(key)!.mounted];
  const applies = graph.map(({ apply }) => apply);
  return { nodes, stated, all, ...orderApplies(applies, [], { mode: 'apply', wait: false }) };
}

test('only a cycle of stated dependencies, or something invalid that it needs, rules an object out', () => {
  fc.assert(
    fc.property(graphs, (graph) => {
      const { nodes, stated, all, applies, steps } = order(graph);
      const isBad = (key: string) => nodes.get(key)!.fate === 'invalid' || reach(key, stated).has(key);
      const isOnCycle = (key: string) => reach(key, all).has(key);
      for (const { key, status } of applies) {
        expect(steps.has(key)).toBe(status === 'planned');
        if ([key, ...reach(key, stated)].some(isBad)) expect(status).not.toBe('planned');
        if (![key, ...reach(key, all)].some(isBad)) expect(status).toBe('planned');
        const followsCycleOnly = !graph.some((one) => isOnCycle(one.key) && reach(one.key, all).has(key));
        const after = steps.get(key)?.after.map((edge) => edge.key);
        if (after) expect(after).toEqual(expect.arrayContaining(followsCycleOnly ? all(key) : stated(key)));
      }
    }),
    RUNS,
  );
});

test('every step runs once and in order, is blocked only by its own prerequisites, and none waits for ever', async () => {
  await fc.assert(
    fc.asyncProperty(graphs, async (graph) => {
      const { nodes, steps } = order(graph);
      const before = (key: string) => steps.get(key)!.after.map((edge) => edge.key);
      const [started, applied, ready] = [new Set<string>(), new Set<string>(), new Set<string>()];
      const isWorkload = (key: string) => nodes.get(key)!.apply.id.kind === 'Deployment';
      const holdsOut = (key: string) => nodes.get(key)!.fate === 'stuck' || isWorkload(key);

      // The worst case: a stuck write, or a workload's health, needs all that does not itself wait for such a one.
      const free = [...steps.keys()].filter((key) => {
        const chain = [key, ...reach(key, before)];
        const awaitsHealth = (one: string) =>
          steps.get(one)!.after.some((edge) => edge.until === 'ready' && holdsOut(edge.key));
        return !chain.some(awaitsHealth) && !chain.slice(1).some((one) => nodes.get(one)!.fate === 'stuck');
      });
      const pause = async (isOver: (ticks: number) => boolean) => {
        for (let ticks = 0; !isOver(ticks); ticks++) {
          if (ticks > 500)
            throw new Error(`Deadlock: ${free.filter((key) => !started.has(key)).join(', ')} never started`);
          await tick();
        }
      };
      const freeOnesStarted = () => pause(() => free.every((key) => started.has(key)));

      const scheduler = new Scheduler(async ({ key, after }, control) => {
        const { fate, ticks, apply } = nodes.get(key)!;
        expect(started.has(key)).toBe(false);
        started.add(key);
        const unmet = after.filter((edge) => !(edge.until === 'ready' ? ready : applied).has(edge.key));
        expect(control.blockedBy).toBe(unmet[0]?.key);
        for (const edge of unmet) expect(started.has(edge.key)).toBe(true);
        if (control.blockedBy) return false;
        const simple = graph.filter((one) => one.fate === 'good' && steps.get(one.key)?.after.length === 0);
        for (const one of simple)
          if (steps.get(one.key)!.rank < rankOf(apply.id)) expect(applied.has(one.key)).toBe(true);

        await pause((passed) => passed >= ticks);
        if (fate === 'refused') return false;
        if (fate === 'stuck') await (control.unblockLaterRanks(), freeOnesStarted());
        applied.add(key);
        control.applied();
        if (isWorkload(key)) await freeOnesStarted();
        if (fate !== 'unhealthy') ready.add(key);
        return fate !== 'unhealthy';
      });
      await scheduler.run([...steps.values()]);
      expect(started.size).toBe(steps.size);
    }),
    RUNS,
  );
});
