import { describe, expect, test } from '@jest/globals';
import { kubeconfigFor } from '../../src/ephemeral/control-plane.js';
import { startBed } from '../../testbed/bed.js';
import { Client } from '../../testbed/client.js';
import * as t from '../support/index.js';
import { startProxy } from '../support/proxy.js';
import { app, outcomes, reportOn, type App } from './app.js';
import { dependsOn, mounting, warningsOf } from './helpers.js';

const BASE = t.configMap('base');
const SKIP = { 'validation-policy': 'SkipInvalid' };
const GOOD = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: good\n---\n';

async function closedPort() {
  const proxy = await startProxy(t.bed);
  await proxy.close();
  // Another test may get the freed port, but none listens on this address.
  return proxy.kubeconfig().replace('127.0.0.1', '127.0.0.2');
}

interface BadInput {
  /** Follows a good object, from line 6. */
  yaml?: string;
  inputs?: (shop: App) => Promise<Record<string, string>>;
  words: RegExp;
  line?: number;
}

const BAD_INPUTS: Record<string, BadInput> = {
  'broken YAML': {
    yaml: 'apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n type: b\n',
    words: /indentation/,
    line: 10,
  },
  'an unknown field': {
    yaml: 'apiVersion: v1\nkind: Service\nmetadata:\n  name: a\nspec:\n  ports:\n    - port: 80\n      tagetPort: 8\n',
    words: /unknown field .*tagetPort/,
    line: 13,
  },
  'an unknown kind': {
    yaml: 'apiVersion: v1\nkind: Secrett\nmetadata:\n  name: a\n',
    words: /Unknown kind Secrett.*Did you mean .?Secret\b/,
    line: 7,
  },
  'a kind without its CRD': {
    yaml: 'apiVersion: absent.example.com/v1\nkind: Gadget\nmetadata:\n  name: a\n',
    words: /Unknown kind Gadget.*add its CustomResourceDefinition/,
    line: 7,
  },
  'a duplicate object': { yaml: GOOD, words: /Duplicate object.*deploy\/app.yaml:1/, line: 6 },
  'a missing path': { inputs: async () => ({ manifests: 'deplyo' }), words: /deplyo/ },
  'an unreachable server': {
    inputs: async () => ({ kubeconfig: await closedPort() }),
    words: /127\.0\.0\.2.*refused/i,
  },
  'an expired token': {
    inputs: async () => ({ kubeconfig: kubeconfigFor({ ...t.bed, token: 'no-longer-valid' }) }),
    words: /expired/,
  },
  'a missing permission': {
    yaml: 'apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n',
    inputs: async ({ namespace }) => {
      const { kubeconfig } = await t.userWith(namespace, [{ resources: ['configmaps'], verbs: ['*'] }]);
      return { kubeconfig, ...SKIP };
    },
    words: /permission is missing.*"secrets"/,
    line: 6,
  },
  'read-only permissions': {
    inputs: async ({ namespace }) => {
      const { kubeconfig } = await t.userWith(namespace, [{ resources: ['*'], verbs: ['get', 'list'] }]);
      return { kubeconfig };
    },
    words: /cannot \w+ resource "configmaps"/,
  },
  'a broken Namespace that is to hold the inventory': {
    yaml: 'apiVersion: v1\nkind: Namespace\nmetadata:\n  name: a\n labels: {}\n',
    inputs: async () => ({ 'inventory-namespace': t.unique('home') }),
    words: /indentation/,
    line: 10,
  },
  'the name that the inventory may move to': {
    yaml: 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: shop.kapply-inventory\n',
    words: /Rename this one, or the inventory/,
    line: 6,
  },
  "the lock's name": {
    yaml: 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: shop.kapply-lock\n',
    words: /Rename this one, or the inventory/,
    line: 6,
  },
};

describe('bad input gives one message and writes nothing', () => {
  test.concurrent.each(Object.entries(BAD_INPUTS))('%s', async (_, { yaml = '', inputs, words, line }) => {
    const shop = await app();
    const { kubeconfig = shop.kubeconfig, manifests = 'deploy', ...more } = (await inputs?.(shop)) ?? {};
    const action = await shop.apply(GOOD + yaml, { kubeconfig, manifests, ...more });
    const place = line ? { file: 'deploy/app.yaml', line: String(line) } : {};
    expect(action.annotations).toEqual([
      expect.objectContaining({ level: 'error', message: expect.stringMatching(words), ...place }),
    ]);
    expect(action.outputs).toMatchObject({ result: 'failed', changed: 'false', created: '0' });

    const flags = Object.entries({ inventory: 'shop', namespace: shop.namespace, kubeconfig, ...more });
    const cli = await t.runCli(['apply', manifests, ...flags.map(([name, value]) => `--${name}=${value}`)], shop);
    expect(cli.log.split('\n').filter((text) => words.test(text))).toHaveLength(1);
    if (line) expect(cli.log).toContain(`deploy/app.yaml:${line}`);

    for (const { code, log } of [action, cli]) expect([code, /^\s+at .*:\d+/m.test(log)]).toEqual([1, false]);
    const names = (await shop.admin.list('v1', 'ConfigMap')).map(({ metadata }) => metadata.name);
    expect(names.filter((name) => name !== 'kube-root-ca.crt')).toEqual([]);
  });

  test.concurrent.each(['declared', 'created'])('a fault inside a Namespace that is yet to be %s', async (how) => {
    const namespace = t.unique('new');
    const shop = await app({ namespace, 'create-namespace': how === 'created' });
    const web = t.deployment('web', { spec: { replica: 2 } });
    const run = await shop.apply(how === 'created' ? [BASE, web] : [t.namespace(namespace), BASE, web]);
    expect(reportOn(run, 'Deployment/web').message).toContain('unknown field spec.replica');
    expect(await t.admin.get(t.namespace(namespace))).toBeUndefined();
  });
});

describe('SkipInvalid', () => {
  test.concurrent('the live copies of an invalid object and of its dependents stay, with what they need', async () => {
    const shop = await app(SKIP);
    const worker = (flags: string) =>
      dependsOn(mounting('worker', flags), `apps/namespaces/${shop.namespace}/Deployment/api`);
    await shop.deploy([mounting('api', 'a1'), worker('w1'), ...['a1', 'w1', 'old'].map((name) => t.configMap(name))]);
    const run = await shop.deploy([mounting('api', 'next', { replica: 2 }), worker('next'), t.configMap('next')]);
    expect(outcomes(run)).toMatchObject({
      'Deployment/api': expect.stringContaining('invalid'),
      'Deployment/worker': expect.stringContaining('skipped'),
      'ConfigMap/a1': 'keep done',
      'ConfigMap/w1': 'keep done',
      'ConfigMap/old': 'delete done',
    });
    expect(run.outputs).toMatchObject({ result: 'succeeded', created: '1', skipped: '2', deleted: '1', failed: '0' });
    expect(await shop.listed()).toHaveLength(5);
  });

  test.concurrent('a renamed workload stays while its successor is invalid', async () => {
    const shop = await app({ ...SKIP, wait: false });
    await shop.deploy([t.deployment('api'), t.configMap('old')]);
    const run = await shop.deploy([t.deployment('backend', { spec: { replica: 2 } }), t.configMap('new')]);
    expect(outcomes(run)).toMatchObject({ 'Deployment/api': 'keep done', 'ConfigMap/old': 'delete done' });
  });

  test.concurrent('what an object needs stays, even if it proves invalid only once its CRD has changed', async () => {
    const shop = await app({ ...SKIP, wait: false });
    const group = `${t.unique('lab')}.example.com`;
    const crd = (field: string) => t.crd('Gadget', { group, properties: { [field]: { type: 'string' } } });
    const gadget = dependsOn(t.customResource(crd('size'), 'one'), `/namespaces/${shop.namespace}/ConfigMap/base`);
    await shop.deploy([crd('size'), gadget, BASE]);
    const run = await shop.deploy([crd('colour'), t.customResource(crd('colour'), 'one', { color: 'red' })]);
    expect(outcomes(run)).toMatchObject({
      'Gadget/one': expect.stringContaining('invalid'),
      'ConfigMap/base': 'keep done',
    });
    expect(await shop.admin.get(BASE)).toBeDefined();
  });

  test.concurrent('a typing mistake in an identity never gets the real object pruned', async () => {
    const [shop, other] = await Promise.all([app(SKIP), t.freshNamespace()]);
    const right = t.toYaml([t.inNamespace(t.secret('login'), other.name)]);
    await shop.deploy(GOOD + right);
    const mistakes = [
      ['kind: Secret', 'kind: Secrte'],
      ['apiVersion: v1', 'apiVersion: v11'],
      ['name: login', 'name: Login'],
      ['name: login', 'name: log/in'],
      ['name: login', 'nmae: login'],
      ['name: login', 'name: [login'],
      ['namespace: ', 'namespace: x'],
      ['namespace: ', 'namespace: X_'],
      ['namespace: ', 'namespce: '],
    ] as const;
    for (const [from, to] of mistakes) {
      const run = await shop.deploy(GOOD + right.replace(from, to));
      expect([to, run.outputs.deleted, run.outputs.skipped]).toEqual([to, '0', '1']);
    }
    expect(await shop.listed()).toEqual(['ConfigMap/good', 'Secret/login']);
  });
});

// A broken APIService stops the deletion of every Namespace, so this needs a server of its own.
test.concurrent('an API group that does not answer blocks no deploy, and its entries are kept', async () => {
  const bed = await startBed({ apiOnly: true });
  try {
    const admin = new Client(bed, 'default');
    const shop = await app({ kubeconfig: bed.kubeconfig, namespace: 'default' });
    const service = { namespace: 'default', name: 'absent' };
    const spec = {
      group: 'stats.example.test',
      version: 'v1',
      service,
      groupPriorityMinimum: 100,
      versionPriority: 100,
    };
    await admin.create(t.object('apiregistration.k8s.io/v1', 'APIService', 'v1.stats.example.test', { spec }));
    await t.eventually(async () => JSON.stringify(await admin.request('GET', '/apis')).includes(spec.group));
    await shop.deploy([BASE]);
    const entry = 'default_daily_stats.example.test_Report';
    await admin.patch(t.configMap('shop'), { data: { [entry]: '' } });

    const run = await shop.deploy();
    expect(outcomes(run)['Report/daily']).toBe('keep done');
    expect(warningsOf(run)).toEqual([expect.stringContaining('stats.example.test does not answer')]);
    expect((await shop.destroy()).log).toContain('The inventory stays');
    expect(Object.keys((await admin.get(t.configMap('shop'))).data)).toEqual([entry]);
  } finally {
    await bed.stop();
  }
});
