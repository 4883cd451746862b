import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { app, succeeded, type App } from '../e2e/app.js';
import * as t from '../support/index.js';
import { HELD, historyOf, isLock, letFinish, LOCK, watchedApp } from './watched.js';

const KEPT = t.configMap('kept');
const HOUR = 3_600_000;

/** The options of a run whose clock is ahead by so many milliseconds. */
function withClock(ahead: number): t.ActionOptions {
  const { path } = t.workspace({ 'clock.cjs': `const { now } = Date; Date.now = () => now() + ${ahead};` });
  return { env: { NODE_OPTIONS: `--require ${join(path, 'clock.cjs')}` } };
}

/** The lock of a run that renewed it last so long ago, as every release writes it. */
async function deadLock({ admin }: App, age: number) {
  await admin.apply({ ...LOCK, data: { holder: 'run 1', token: 'theirs', beat: 'first' } }, { manager: 'old' });
  const { metadata } = await admin.patch(LOCK, { data: { beat: 'last' } }, { manager: 'old' });
  // The server ignores a change of the time alone.
  const time = new Date(Date.now() - age).toISOString().replace(/\.\d+/, '');
  const managedFields = metadata.managedFields.map((entry: object) => ({ ...entry, manager: 'kapply', time }));
  await admin.patch(LOCK, { metadata: { managedFields } });
}

test.concurrent.each([0, HOUR, -HOUR])('a lock that is minutes old is taken at once, %i ms off', async (ahead) => {
  const shop = await app();
  await deadLock(shop, 120_000);
  const run = await shop.deploy([KEPT], {}, withClock(ahead));
  expect(run.log).not.toContain('Waiting');
  expect([await shop.admin.get(LOCK), (await historyOf(shop)).pendingWritesUntil]).toEqual([undefined, undefined]);
});

test.concurrent.each([HOUR, -HOUR])(
  "a live lock is not taken when the run's and a gateway's clock are %i ms off",
  async (ahead) => {
    const { shop, proxy, through } = await watchedApp();
    const holder = shop.start([HELD], {}, withClock(-ahead));
    await holder.logged(/… Deployment.*held/);
    proxy.intercept = (request) => ({
      beforeReply: () => (request.reply!.headers.date = new Date(Date.now() + ahead).toUTCString()),
    });
    const { result } = await shop.apply([KEPT], { ...through, 'lock-timeout': '1s' }, withClock(ahead));
    expect(result.error?.message).toContain('is still held by');
    await letFinish(shop);
    succeeded(await holder.finished);
  },
);

test.concurrent.each([
  ['that may have sat out an outage', 25_000, false],
  ['whose age the server will not tell', HOUR, true],
])('a lock %s is watched first, however short lock-timeout is', async (_, age, refusesDryRuns) => {
  const { shop, proxy, through } = await watchedApp();
  proxy.intercept = (request) => (refusesDryRuns && request.dryRun && isLock(request) ? { status: 400 } : undefined);
  await deadLock(shop, age);
  const run = await shop.deploy([KEPT], { ...through, 'lock-timeout': '1s' }, withClock(-HOUR));
  expect(run.log).toContain('Waiting for the lock');
  expect(await shop.admin.get(LOCK)).toBeUndefined();
});
