import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { afterAll, expect, test } from '@jest/globals';
import type { Json } from '../../testbed/client.js';
import * as t from '../support/index.js';
import { contentOf, nameOf, roundsOf, SEEDS, world } from './world.js';

/** Stamps each object with the path under which it is called, and overrules one field that manifests declare. */
const webhook = createServer(t.bed.tls, (request, response) => {
  void json(request).then(({ request: { uid, object }, ...review }: Json) => {
    const labels = {
      ...object.metadata.labels,
      stamp: request.url?.split(/[/?]/)[1],
      ...(object.metadata.labels?.tier && { tier: 'bronze' }),
    };
    const patch = Buffer.from(JSON.stringify([{ op: 'add', path: '/metadata/labels', value: labels }])).toString(
      'base64',
    );
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ ...review, response: { uid, allowed: true, patchType: 'JSONPatch', patch } }));
  });
});
await new Promise<void>((resolve) => webhook.listen(0, '127.0.0.1', resolve));
afterAll(() => void webhook.close().closeAllConnections());

/** It names kinds that no other test uses, as a new webhook costs their unchanged objects a dry run. */
function configuration(namespace: string, group: string, stamp: string) {
  const { port } = webhook.address() as AddressInfo;
  const clientConfig = {
    url: `https://127.0.0.1:${port}/${stamp}`,
    caBundle: Buffer.from(t.bed.certificateAuthority).toString('base64'),
  };
  const rules = [
    {
      apiGroups: ['', group],
      apiVersions: ['v1'],
      operations: ['CREATE', 'UPDATE'],
      resources: ['podtemplates', 'gadgets'],
    },
  ];
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } };
  return t.object('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', namespace, {
    webhooks: [
      {
        name: 'stamp.example.com',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        clientConfig,
        rules,
        namespaceSelector,
      },
    ],
  });
}

const GADGETS = t.crd('Gadget');
await t.installCrd(GADGETS);

test.concurrent.each(SEEDS)(
  'an object is skipped only when the server would change nothing (seed %i)',
  async (seed) => {
    const shop = await world(GADGETS);
    const checks = new Set<string | undefined>();
    await shop.run('apply');
    for (const [round, moves] of roundsOf(1000 + seed, 12, 12).entries()) {
      await shop.play(moves);
      if (round % 5 === 4) {
        await t.admin.apply(configuration(shop.namespace, GADGETS.spec.group, `round-${round}`));
        const probe = () => shop.admin.apply(t.customResource(GADGETS, 'probe'), { dryRun: true });
        await t.eventually(async () => (await probe()).metadata.labels?.stamp === `round-${round}`);
      }
      const [live, plan] = [await shop.snapshot(), await shop.run('plan')];
      for (const report of plan.objects) {
        checks.add(report.check);
        if (report.action !== 'none') continue;
        const { manifest } = shop.subjects.find(({ base }) => nameOf(base) === nameOf(report))!;
        const outcome = await shop.admin.apply(manifest, { manager: 'kapply', dryRun: true });
        expect({ report, content: contentOf(outcome) }).toEqual({ report, content: contentOf(live[nameOf(report)]) });
      }
      await shop.run('apply');
    }
    await t.admin.delete(configuration(shop.namespace, '', ''));
    expect([...checks]).toEqual(expect.arrayContaining(['proven', 'dry-run']));
  },
);
