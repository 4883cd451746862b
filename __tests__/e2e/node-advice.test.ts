import { expect, test } from '@jest/globals';
import * as t from '../support/index.js';
import { isNodeList, listing, node } from '../support/nodes.js';
import { startProxy, type Fault, type FaultProxy } from '../support/proxy.js';
import { app } from './app.js';

const train = t.deployment('train', { podSpec: { nodeSelector: { gpu: 'large' } } });
const plain = (count: number) => [...Array(count).keys()].map((n) => node(`plain-${n}`));
const gpu = node('gpu', {}, { gpu: 'large' });

async function deployThrough(intercept: FaultProxy['intercept']) {
  const [shop, proxy] = await Promise.all([app(), startProxy(t.bed, { intercept })]);
  const inputs = { kubeconfig: proxy.kubeconfig(shop.namespace), wait: 'false' };
  const run = await shop.deploy([train], inputs).finally(() => proxy.close());
  return { warnings: run.result.warnings, lists: proxy.requests.filter(isNodeList).length };
}

test.concurrent.each<Fault>([
  { status: 400 },
  { status: 401 },
  { status: 429, headers: { 'retry-after': '30' } },
  { status: 500 },
  { status: 503 },
  { status: 200, body: '<html>Sign in</html>' },
  'reset',
  'hang',
])('a list of Nodes that gets %j is soon given up, and the deploy succeeds', async (fault) => {
  const { warnings, lists } = await deployThrough((request) => (isNodeList(request) ? fault : undefined));
  expect(warnings).toEqual([]);
  expect(lists).toBeLessThanOrEqual(3);
});

test.concurrent.each([
  ['only until one fits', [gpu, ...plain(2000)], 1, []],
  ['past the first page', [...plain(150), gpu], 2, []],
  ['to their end before a warning', plain(150), 2, [expect.stringContaining('its pods: the cluster has 150 nodes')]],
  ['up to a limit, past which nothing is claimed', [...plain(2000), gpu], 5, []],
])('Nodes are read %s', async (_, nodes, lists, warnings) => {
  expect(await deployThrough(listing(nodes))).toEqual({ lists, warnings });
});

test.concurrent('where an autoscaler may be at work, the warning says that it may help', async () => {
  const { warnings } = await deployThrough(listing([node('a', { providerID: 'aws:///eu-west-1a/i-1' })]));
  expect(warnings).toEqual([expect.stringContaining('unless an autoscaler adds one')]);
});

test.concurrent('a node that is still joining counts as one that could take the pods', async () => {
  const taints = [{ key: 'karpenter.sh/unregistered', effect: 'NoExecute' }];
  expect((await deployThrough(listing([{ ...gpu, spec: { taints } }]))).warnings).toEqual([]);
});
