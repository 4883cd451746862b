// Deploys random charts and series of values with Helm and with kapply, each in a namespace, and compares the two.
// CONTRIBUTING.md lists the variables that choose the charts.
import { expect, test } from '@jest/globals';
import { ROUND, scenarioOf, type Scenario } from './differential/chart.js';
import {
  comparable,
  exactly,
  expectGeneratedValuesFollow,
  snapshotOf,
  withoutHooks,
  type Snapshot,
} from './differential/oracle.js';
import { Release } from './differential/release.js';
import type { Step } from './differential/values.js';

const COUNT = Number(process.env.HELM_CHARTS ?? ROUND);
const SEED = Number(process.env.HELM_SEED ?? 1);
const FROM = Number(process.env.HELM_FROM ?? 0);
/** Checks the test itself: with Helm on both sides, it must find no difference. */
const HELM_ONLY = Boolean(process.env.HELM_ONLY);

/** Waits for both, so that nothing still runs when a failure is cleaned up. */
async function together(...work: Promise<unknown>[]): Promise<void> {
  await Promise.allSettled(work);
  await Promise.all(work);
}

async function deployThroughGate(release: Release, step: Step, adopt: boolean): Promise<void> {
  const inputs = adopt ? { 'inventory-policy': 'AdoptIfNoInventory' } : {};
  const { result } = await release.kapply('plan', step, inputs);
  await release.kapply('apply', step, { ...inputs, 'expect-plan': result.planId });
}

/** Helm has no part in this: it would run hooks, raise the revision and generate all values again. */
async function expectSettled(release: Release, step: Step, before: Snapshot): Promise<void> {
  const { outputs } = await release.kapply('apply', step);
  expect(exactly(snapshotOf(await release.objects()))).toEqual(exactly(before));
  expect(await release.newHookRuns()).toEqual([]);
  expect(outputs.changed).toBe('false');
  await release.kapply('status', step);
}

async function compare({ steps, takeover }: Scenario, reference: Release, subject: Release): Promise<void> {
  let before: Snapshot | undefined;
  for (const [position, step] of steps.entries()) {
    const byHelm = HELM_ONLY || (takeover && position === 0);
    await together(
      reference.helmUpgrade(step),
      byHelm ? subject.helmUpgrade(step) : deployThroughGate(subject, step, takeover && position === 1),
    );
    const after = snapshotOf(await subject.objects());
    expect({ step, objects: comparable(after), hooks: await subject.newHookRuns() }).toEqual({
      step,
      objects: comparable(snapshotOf(await reference.objects())),
      hooks: await reference.newHookRuns(),
    });
    if (before && !byHelm) expectGeneratedValuesFollow(before, after);
    // In the middle of the series, so that the next step shows whether the revision stayed.
    if (position === 1 && !byHelm) await expectSettled(subject, step, after);
    before = after;
  }

  await together(reference.helmUninstall(), HELM_ONLY ? subject.helmUninstall() : subject.destroy());
  const remains = async (release: Release) => ({
    objects: comparable(snapshotOf(withoutHooks(await release.objects()))),
    hooks: await release.newHookRuns(),
  });
  expect(await remains(subject)).toEqual(await remains(reference));
}

for (let index = FROM; index < FROM + COUNT; index++) {
  const scenario = scenarioOf(SEED, index);
  const title = `chart ${index} of seed ${SEED}, Helm ${scenario.helm}${scenario.takeover ? ', taken over' : ''}`;
  test.concurrent(
    `a series of deploys leaves what Helm would, and keeps generated values: ${title}`,
    async () => {
      const [reference, subject] = await Promise.all([Release.prepare(scenario), Release.prepare(scenario)]);
      await compare(scenario, reference, subject).finally(() => together(reference.cleanUp(), subject.cleanUp()));
    },
    600_000,
  );
}
