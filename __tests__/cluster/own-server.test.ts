// These need an API server with flags of its own, which they may also restart.
import { generateKeyPairSync, sign } from 'node:crypto';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { CONFIG_MAPS, NAMESPACES } from '../../src/kube/kinds.js';
import { messageOf } from '../../src/model/errors.js';
import { startBed } from '../../testbed/bed.js';
import { Client, type Json } from '../../testbed/client.js';
import { eventually } from '../../testbed/eventually.js';
import { configMap, crd, customResource, inNamespace, object } from '../support/objects.js';
import { toYaml, workspace } from '../support/workspace.js';
import { atEnd, base64, certificateFor, configText, failureWith, listening, open, usernameWith } from './helpers.js';

const [alice, bob, issuerTls] = ['alice', 'bob', 'issuer'].map(certificateFor);
const keys = generateKeyPairSync('rsa', { modulusLength: 2048 });
const SUBJECT = 'repo:example/shop:environment:production';

function tokenFor(claims: Json = {}): string {
  const payload = {
    iss: issuer,
    aud: 'kapply',
    sub: SUBJECT,
    repository_id: '42',
    iat: 1,
    exp: Math.floor(Date.now() / 1000) + 300,
    ...claims,
  };
  const signed = [{ alg: 'RS256', kid: 'key' }, payload]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  return `${signed}.${sign('sha256', Buffer.from(signed), keys.privateKey).toString('base64url')}`;
}

const issuerServer = https.createServer(issuerTls, (request, response) => {
  void text(request).then((form) => {
    const granted = form.includes('refresh_token=first-refresh') && form.includes('client_secret=a%26b');
    const replies = {
      '/keys': { keys: [{ ...keys.publicKey.export({ format: 'jwk' }), kid: 'key', alg: 'RS256' }] },
      '/token': granted && {
        id_token: tokenFor(),
        access_token: 'a',
        token_type: 'bearer',
        refresh_token: 'next-refresh',
        expires_in: 300,
      },
    };
    const reply = replies[request.url!] ?? { issuer, jwks_uri: `${issuer}/keys`, token_endpoint: `${issuer}/token` };
    response
      .writeHead(reply ? 200 : 400, { 'content-type': 'application/json' })
      .end(JSON.stringify(reply || { error: 'invalid_grant' }));
  });
});
const issuer: string = `https://127.0.0.1:${await listening(issuerServer)}`;
const jwt = {
  issuer: { url: issuer, audiences: ['kapply'], certificateAuthority: issuerTls.cert },
  claimValidationRules: [{ claim: 'repository_id', requiredValue: '42' }],
  claimMappings: { username: { claim: 'sub', prefix: 'github:' } },
};
const bed = await startBed({
  apiOnly: true,
  flags: ['--client-ca-file=clients.pem', '--authentication-config=authentication.yaml', '--goaway-chance=0.02'],
  files: {
    'clients.pem': alice.cert + bob.cert,
    'authentication.yaml': toYaml({
      apiVersion: 'apiserver.config.k8s.io/v1beta1',
      kind: 'AuthenticationConfiguration',
      jwt: [jwt],
    }),
  },
});
atEnd(() => bed.stop());
const admin = new Client(bed);
const keyless = {
  server: bed.server,
  certificateAuthority: bed.certificateAuthority,
  oidcAudience: 'kapply',
  oidcToken: async (aud?: string) => tokenFor({ aud }),
};
const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' };
await admin.create(
  object(`${roleRef.apiGroup}/v1`, 'ClusterRoleBinding', 'deployer', {
    roleRef,
    subjects: [{ kind: 'User', name: `github:${SUBJECT}` }],
  }),
);
await eventually(() => usernameWith(keyless));

describe('keyless login', () => {
  test.each([
    ['PEM', bed.certificateAuthority],
    ['base64', base64(bed.certificateAuthority)],
    ['a path', 'ca.pem'],
  ])('takes the authority as %s', async (_, certificateAuthority) => {
    const { path } = workspace({ 'ca.pem': bed.certificateAuthority });
    expect(await usernameWith({ ...keyless, certificateAuthority, workspace: path })).toBe(`github:${SUBJECT}`);
  });

  test('renews its token before it expires, and masks each', async () => {
    const exp = Math.ceil(Date.now() / 1000) + 3;
    const tokens = [tokenFor({ exp }), tokenFor()];
    const unused = [...tokens];
    const { cluster, masked } = await open({ ...keyless, oidcToken: async () => unused.shift()! });
    await cluster.version();
    await sleep(exp * 1000 - 500 - Date.now());
    await Promise.all([cluster.list(NAMESPACES), cluster.list(NAMESPACES)]);
    expect(masked).toEqual(tokens);
  });

  test('goes on with its token while an early renewal fails', async () => {
    const exp = Math.ceil(Date.now() / 1000) + 5;
    let asked = 0;
    const oidcToken = async (): Promise<string> => (asked++ ? Promise.reject(new Error('down')) : tokenFor({ exp }));
    const { cluster } = await open({ ...keyless, oidcToken });
    await eventually(async () => (await cluster.list(NAMESPACES).catch(() => (asked = Infinity))) && asked > 1);
    expect(asked).toBe(2);
  });

  test("another repository's token is refused", async () => {
    const message = await failureWith({ ...keyless, oidcToken: async () => tokenFor({ repository_id: '43' }) });
    expect(message).toContain(`(401 Unauthorized): the job's OIDC token for the audience "kapply".`);
  });

  test('a job that gets no token is told the permission', async () => {
    expect(await failureWith({ ...keyless, oidcToken: () => Promise.reject(new Error('no URL')) })).toMatch(
      /no URL\. .*id-token: write/,
    );
  });
});

describe('the oidc auth-provider', () => {
  const kubeconfig = (idToken: string, refreshToken: string): string => {
    const config = {
      'client-id': 'kapply',
      'client-secret': 'a&b',
      'idp-issuer-url': issuer,
      'idp-certificate-authority-data': base64(issuerTls.cert),
      'id-token': idToken,
      'refresh-token': refreshToken,
    };
    return configText(bed, { user: { 'auth-provider': { name: 'oidc', config } } });
  };

  test('uses a token that is still good', async () => {
    expect(await usernameWith({ kubeconfig: kubeconfig(tokenFor(), 'spent') })).toBe(`github:${SUBJECT}`);
  });

  test('renews one that has expired', async () => {
    const { cluster, masked } = await open({ kubeconfig: kubeconfig(tokenFor({ exp: 2 }), 'first-refresh') });
    expect((await cluster.whoAmI())?.username).toBe(`github:${SUBJECT}`);
    expect(masked).toEqual(expect.arrayContaining(['first-refresh', 'next-refresh']));
    expect(await failureWith({ kubeconfig: kubeconfig(tokenFor({ exp: 2 }), 'spent') })).toContain(
      'Cannot renew the OIDC token',
    );
  });
});

describe('a client certificate', () => {
  test('logs in from the kubeconfig, with only the secret lines of its key masked', async () => {
    const user = { 'client-certificate': 'alice.pem', 'client-key-data': base64(alice.key) };
    const { path } = workspace({ 'alice.pem': alice.cert.replaceAll('\n', '\r\n') });
    const { cluster, masked } = await open({ kubeconfig: configText(bed, { user }), workspace: path });
    expect((await cluster.whoAmI())?.username).toBe('alice');
    expect(masked).toEqual([base64(alice.key), ...alice.key.split('\n').slice(1, -2)]);
  });

  test('from a plugin gets a new connection when it is renewed', async () => {
    const credential = ({ cert, key }: Json): string =>
      JSON.stringify({ status: { clientCertificateData: cert, clientKeyData: key } });
    const { path } = workspace({ next: credential(certificateFor('stranger')), after: credential(bob) });
    const exec = {
      apiVersion: 'client.authentication.k8s.io/v1',
      command: 'sh',
      args: ['-c', 'cat next; cp after next'],
    };
    expect(
      await usernameWith({
        kubeconfig: configText(bed, { user: { exec } }),
        workspace: path,
        env: { PATH: process.env.PATH },
      }),
    ).toBe('bob');
  });
});

test("the server's own GOAWAYs lose no request", async () => {
  const { cluster } = await open({ kubeconfig: bed.kubeconfig });
  const create = (index: number): Promise<unknown> =>
    cluster.create(CONFIG_MAPS, inNamespace(configMap(`map-${index}`), 'kube-public'));
  await Promise.all(Array.from({ length: 400 }, (_, index) => create(index)));
  expect(await admin.list('v1', 'ConfigMap', { namespace: 'kube-public' })).toHaveLength(400);
});

test('a restart of the server is survived by requests, watches and discovery', async () => {
  const definition = await admin.create(crd('Gadget'));
  const { metadata } = await eventually(() => admin.create(customResource(definition, 'gadget')));
  const gadgets = { ...CONFIG_MAPS, group: definition.spec.group, kind: 'Gadget', plural: 'gadgets' };
  const { cluster, run } = await open({ ...keyless, maxRequests: 2000, timing: { retryLimit: 100_000 } });
  const { resourceVersion } = await cluster.list(gadgets);
  const events: string[] = [];
  const watch = cluster
    .watch(gadgets, { resourceVersion }, ({ type }) => events.push(type))
    .catch(({ code }) => events.push(`${code}`));

  let restarted = false;
  const keepAsking = async (ask: () => Promise<unknown>): Promise<void> => {
    // New requests all the time: those that have long been backing off would sleep through the start.
    const answers: Promise<unknown>[] = [];
    for (; !restarted; await sleep(50)) answers.push(ask().catch(messageOf));
    expect((await Promise.all(answers)).filter((answer) => typeof answer !== 'object')).toEqual([]);
  };
  await Promise.all([
    keepAsking(() => cluster.get(gadgets, metadata)),
    keepAsking(() => cluster.apply(CONFIG_MAPS, inNamespace(configMap('during'), 'default'))),
    keepAsking(async () => (await cluster.discover({ refresh: true })).find(gadgets.group, 'Gadget')),
    bed.restartApiServer().finally(() => (restarted = true)),
  ]);

  await cluster.delete(gadgets, metadata);
  await eventually(() => events.length > 0);
  // A restarted server remembers no history, so it may have the watcher read afresh.
  expect([['DELETED'], ['410']]).toContainEqual(events);
  run.abort();
  await watch;
});
