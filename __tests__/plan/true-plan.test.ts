import { isDeepStrictEqual } from 'node:util';
import { expect, test } from '@jest/globals';
import { isRecord } from '../../src/model/json.js';
import type { ObjectReport } from '../../src/model/report.js';
import { isChange } from '../../src/model/result.js';
import type { Json } from '../../testbed/client.js';
import * as t from '../support/index.js';
import { contentOf, nameOf, roundsOf, SEEDS, world } from './world.js';

const GADGETS = t.crd('Gadget');
await t.installCrd(GADGETS);

/** The paths at which two values differ, found without the product's code. Items of a list are not told apart. */
function changedPaths(before: Json, after: Json, path = ''): string[] {
  if (isDeepStrictEqual(before, after)) return [];
  if (path.endsWith('.containers') && Array.isArray(before)) return changedPaths(before[0], after[0], path);
  if (!isRecord(before ?? {}) || !isRecord(after ?? {})) return [path];
  const inner = Object.keys({ ...before, ...after }).flatMap((key) =>
    changedPaths(before?.[key], after?.[key], path ? `${path}.${key}` : key),
  );
  return inner.length > 0 ? inner : [path];
}

function expectAsListed(report: ObjectReport | undefined, before: Json, after: Json) {
  const changed = before && after ? changedPaths(contentOf(before), contentOf(after)) : [];
  const action = before && !after ? 'delete' : after && !before ? 'create' : changed.length > 0 ? 'update' : 'none';
  const listed = (action === 'update' ? (report?.diff ?? []) : [])
    .filter(({ op }) => op !== 'extra')
    .map(({ path }) => path.replace(/\[[^\]]*\]/g, ''));
  const overlap = (a: string, b: string) => `${a}.`.startsWith(`${b}.`) || `${b}.`.startsWith(`${a}.`);
  const found = {
    action,
    unlisted: changed.filter((path) => !listed.some((other) => overlap(path, other))),
    notMade: listed.filter((path) => !changed.some((other) => overlap(path, other))),
  };
  const planned = report && isChange(report) ? report.action : 'none';
  // The report is on both sides so that a failure shows it.
  const shown = JSON.stringify(report);
  expect({ ...found, shown }).toEqual({ action: planned, unlisted: [], notMade: [], shown });
}

test.concurrent.each(SEEDS)(
  'apply makes the changes that the plan listed and no others, and the next plan is empty (seed %i)',
  async (seed) => {
    const shop = await world(GADGETS);
    const reader = await t.userWith(shop.namespace, [{ resources: ['*'], verbs: ['get', 'list'] }]);
    const flags = seed % 2 === 0 ? ['--revert-edits'] : [];
    await shop.run('apply');
    for (const moves of roundsOf(seed, 8, 24)) {
      await shop.play(moves);
      const before = await shop.snapshot();
      const plan = await shop.run('plan', ...flags);
      const estimate = await shop.run('plan', ...flags, '--kubeconfig', reader.kubeconfig);
      shop.workspace.write({ 'estimate.json': JSON.stringify(estimate) });
      await shop.run('apply', '--expect-plan', seed % 3 === 0 ? plan.planId : 'estimate.json', ...flags);
      const after = await shop.snapshot();
      for (const name of Object.keys(before)) {
        expectAsListed(
          plan.objects.find((object) => nameOf(object) === name),
          before[name],
          after[name],
        );
      }
      expect((await shop.run('plan', ...flags)).objects.filter(isChange)).toEqual([]);
      expect((await shop.run('plan', ...flags, '--kubeconfig', reader.kubeconfig)).objects.filter(isChange)).toEqual(
        [],
      );
    }
  },
);
