import { expect, test } from '@jest/globals';
import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import * as t from '../support/index.js';
import { app, outcomes, reportOn, succeeded } from './app.js';

/** A validating webhook for one namespace. It drops every call while it is down, and denies what is named `bad`. */
async function webhook(namespace: string, rule: object) {
  const state = { isUp: false };
  const server = createServer(t.bed.tls, (request, response) => {
    if (!state.isUp) return void request.socket.destroy();
    void json(request).then(({ apiVersion, kind, request: asked }: any) => {
      const verdict = { uid: asked.uid, allowed: asked.name !== 'bad', status: { message: 'that name is taboo' } };
      response.setHeader('content-type', 'application/json');
      response.end(JSON.stringify({ apiVersion, kind, response: verdict }));
    });
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const name = t.unique('guard');
  const configuration = (more = {}) =>
    t.object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', name, {
      webhooks: [
        {
          name: `${name}.example.com`,
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          clientConfig: {
            url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
            caBundle: btoa(t.bed.certificateAuthority),
          },
          namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
          rules: [{ apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], ...rule }],
          ...more,
        },
      ],
    });
  const remove = async () => {
    await t.admin.delete(configuration());
    server.close().closeAllConnections();
  };
  return { state, name, configuration, remove };
}

/** The server learns of a webhook through a watch. */
async function inForce({ admin }: { admin: typeof t.admin }, object: object) {
  await t.eventually(() =>
    admin.apply(object, { dryRun: true }).then(
      () => false,
      (error) => error.message.includes('failed calling webhook'),
    ),
  );
}

test.concurrent('a webhook that is starting is waited for, and its denial fails at once', async () => {
  const shop = await app({ 'reconcile-timeout': '0' });
  const gadgets = t.crd('Gadget');
  const guard = await webhook(shop.namespace, { apiGroups: [gadgets.spec.group], resources: ['gadgets'] });
  const gadget = (name: string) => t.annotated(t.customResource(gadgets, name), { 'kapply.dev/wait': 'false' });
  const set = [gadget('good'), gadget('bad'), guard.configuration(), t.deployment('server'), gadgets];
  try {
    const running = shop.start(set);
    await running.logged(`Waiting for the webhook ${guard.name}.example.com`);
    guard.state.isUp = true;
    const run = await running.finished;
    expect(outcomes(run)).toMatchObject({ 'Gadget/good': 'create done', 'Gadget/bad': 'create failed' });
    expect(reportOn(run, 'Gadget/bad').message).toContain('that name is taboo');

    guard.state.isUp = false;
    const late = await shop.apply([...set.toSpliced(1, 1), gadget('late')], { 'reconcile-timeout': '1s' });
    expect(reportOn(late, 'Gadget/late')).toMatchObject({
      status: 'timed-out',
      message: expect.stringContaining(`${guard.name}.example.com did not answer within 1s`),
    });
  } finally {
    await guard.remove();
  }
});

test.concurrent.each(['fixes its configuration', 'removes it', 'fixes its server'])(
  'while its own webhook is down, a commit that %s goes through',
  async (remedy) => {
    const shop = await app();
    const guard = await webhook(shop.namespace, { apiGroups: [''], resources: ['secrets'] });
    const server = (image: string) => t.deployment('server', { image });
    try {
      await shop.deploy([guard.configuration(), server('guard:1')]);
      await inForce(shop, t.secret('login'));
      const web = t.deployment('web', { container: { envFrom: [{ secretRef: { name: 'login' } }] } });
      const fix = {
        'fixes its configuration': [guard.configuration({ failurePolicy: 'Ignore' }), server('guard:1')],
        'removes it': [],
        'fixes its server': [guard.configuration(), server('guard:2')],
      }[remedy]!;
      const plan = succeeded(await shop.plan([t.secret('login'), web, ...fix]));
      expect(reportOn(plan, 'Secret/login')).toMatchObject({
        check: 'deferred',
        message: expect.stringContaining(guard.name),
      });

      const running = shop.start(undefined, { 'expect-plan': plan.outputs['plan-id'] });
      if (remedy === 'fixes its server') {
        await t.eventually(async () => (await shop.admin.get(server(''))).metadata.generation === 2);
        guard.state.isUp = true;
      }
      const run = succeeded(await running.finished);
      expect(outcomes(run)).toMatchObject({ 'Secret/login': 'create ready', 'Deployment/web': 'create ready' });
    } finally {
      await guard.remove();
    }
  },
);

test.concurrent('a webhook that blocks even the lock is named, with the remedy', async () => {
  const shop = await app();
  const guard = await webhook(shop.namespace, { apiGroups: [''], resources: ['configmaps'] });
  try {
    await t.admin.create(guard.configuration());
    await inForce(shop, t.configMap('probe'));
    const run = await shop.apply([t.secret('login')]);
    expect(run.code).toBe(1);
    expect(run.result.error?.message).toMatch(new RegExp(`${guard.name}.*failurePolicy to Ignore`));
  } finally {
    await guard.remove();
  }
});
