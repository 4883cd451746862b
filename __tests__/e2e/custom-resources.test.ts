import { expect, test } from '@jest/globals';
import * as t from '../support/index.js';
import { app, outcomes } from './app.js';

/** The server fills in this status, as a controller would. */
async function kindWithStatus(kind: string, status: object) {
  const crd = t.crd(kind);
  crd.spec.versions[0].schema.openAPIV3Schema.properties.status.default = status;
  await t.installCrd(crd);
  return t.customResource(crd, 'a', { replicas: 3 });
}

test.concurrent('a health check with no kind counts with integers and uses the extensions of CEL', async () => {
  const gadget = await kindWithStatus('Gadget', { up: 2, phase: 'not-bad' });
  const current = "status.up + 1 == spec.replicas && status.phase.replace('-', ' ') == 'not bad'";
  const shop = await app({ 'health-checks': JSON.stringify([{ apiVersion: gadget.apiVersion, current }]) });
  expect(outcomes(await shop.apply([gadget]))).toEqual({ 'Gadget/a': 'create ready' });
});

test.concurrent('a broken health check stops the run before any write, or else at its first evaluation', async () => {
  const gadget = await kindWithStatus('Gadget', { phase: 'Up' });
  const checking = (current: string) => ({
    'health-checks': JSON.stringify([{ apiVersion: gadget.apiVersion, current }]),
  });
  const shop = await app({ 'failure-grace': '0s' });

  const refused = await shop.apply([gadget], checking("status.phase.equals('Up')"));
  expect(refused.log).toMatch(/"current" of .* is not valid CEL: .*equals/);

  const failed = await shop.apply([gadget], checking('status.phase > 1'));
  expect(outcomes(failed)).toEqual({ 'Gadget/a': 'create failed' });
  expect(failed.log).toContain('Its health check "current" is broken');
});

test.concurrent.each([
  [{ phase: 'ScalingDown' }, 'timed-out', 'Its phase is ScalingDown'],
  [{ web: { replicas: 3, updatedReplicas: 3, readyReplicas: 1 } }, 'timed-out', 'In status.web: 1 of 3 replicas ready'],
  [{ containerState: { waiting: { reason: 'CrashLoopBackOff' } } }, 'failed', 'waiting (CrashLoopBackOff)'],
])('a custom resource that keeps the status %j ends as %s', async (status, outcome, message) => {
  const gadget = await kindWithStatus('Gadget', status);
  const shop = await app({ 'failure-grace': '1s', 'reconcile-timeout': outcome === 'failed' ? '60s' : '4s' });
  const run = await shop.apply([gadget]);
  expect(outcomes(run)).toEqual({ 'Gadget/a': `create ${outcome}` });
  expect(run.log).toContain(message);
});
