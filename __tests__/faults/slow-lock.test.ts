import { expect, jest, test } from '@jest/globals';
import { Lock } from '../../src/inventory/lock.js';
import { CONFIG_MAPS } from '../../src/kube/kinds.js';
import { proxied } from '../cluster/helpers.js';
import * as t from '../support/index.js';
import { isLock, LOCK } from './watched.js';

test('a write does not wait for ever when each renewal comes too late to be trusted', async () => {
  const { name: namespace, admin } = await t.freshNamespace();
  const now = performance.now.bind(performance);
  let skipped = 0;
  jest.spyOn(performance, 'now').mockImplementation(() => now() + skipped);
  const { cluster, run } = await proxied(t.bed, {
    intercept: (request) => void (isLock(request) && (skipped += 13_000)),
  });
  const signals = { signal: run.signal, cleanupSignal: run.signal };
  const options = { holder: 'run 1', timeout: 0, isDestroy: false, ...signals, onWait() {}, onLost() {} };
  const lock = new Lock(cluster, { namespace, name: 'shop' }, options);
  await lock.acquire();
  const write = cluster.apply(CONFIG_MAPS, t.inNamespace(t.configMap('a'), namespace));
  await expect(write).rejects.toThrow('each renewal takes over 12s');
  await lock.release();
  expect([await admin.get(t.configMap('a')), await admin.get(LOCK)]).toEqual([undefined, undefined]);
});
