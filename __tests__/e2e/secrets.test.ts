import { createHash } from 'node:crypto';
import { afterAll, describe, expect, test } from '@jest/globals';
import { GitHub } from '../support/github.js';
import * as t from '../support/index.js';
import { app, reportOn, type App } from './app.js';
import { diffLines } from './diff-lines.js';

const github = await GitHub.start();
afterAll(() => github.stop());
const ON_PULL_REQUEST = { event: 'pull_request', env: github.env };
const INPUTS = { 'github-token': github.token, comment: 'always', 'failure-grace': '1s' };

const [OLD, NEW, VAR, PIN] = ['Old-p4ss/w0rd+&"x', 'New-Tr0ub4dor', 'v4r-h1dden-value', '481516'];
const base64 = (text: string) => Buffer.from(text).toString('base64');
const hashOf = (algorithm: string, text: string) => createHash(algorithm).update(text).digest('hex');
const SPELLINGS = [OLD, NEW, VAR, PIN, t.bed.token, github.token].flatMap((value) => [
  value,
  JSON.stringify(value).slice(1, -1),
  encodeURIComponent(value),
  base64(value).replace(/=+$/, ''),
  Buffer.from(value).toString('hex'),
  ...['md5', 'sha1', 'sha256'].flatMap((algorithm) =>
    [value, base64(value)].map((text) => hashOf(algorithm, text).slice(0, 16)),
  ),
]);

/** Everything that a run shows or stores. */
async function channelsOf(shop: App, { log, summary, outputs, annotations, result }: t.ActionRun) {
  const inventory = await shop.admin.get(t.configMap('shop'));
  const comments = github.bodiesOn(7).filter((body) => body.includes(shop.namespace));
  expect(comments).toHaveLength(1);
  return { log, summary, comment: comments.join(), json: JSON.stringify({ outputs, annotations, result, inventory }) };
}

async function guarded() {
  const shop = await app({ ...INPUTS, 'secret-vars': `token: ${VAR}` });
  const run = async (command: 'plan' | 'apply', manifests?: object[] | string, inputs: t.Inputs = {}) => {
    const finished = await shop[command](manifests, inputs, ON_PULL_REQUEST);
    const lines = Object.entries(await channelsOf(shop, finished)).flatMap(([channel, text]) =>
      text.split('\n').map((line) => `${channel}: ${line}`),
    );
    expect(lines.filter((line) => SPELLINGS.some((spelling) => line.includes(spelling)))).toEqual([]);
    return finished;
  };
  return { shop, run };
}

/** Has the server refuse objects named `echo`, with the message that the expression gives. */
async function denyWith(shop: App, resource: string, probe: object, messageExpression: string) {
  const [group, name] = ['admissionregistration.k8s.io/v1', shop.namespace];
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: [resource] }];
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': name } };
  const validations = [{ expression: 'object.metadata.name != "echo"', messageExpression }];
  await t.admin.apply(
    t.object(group, 'ValidatingAdmissionPolicy', name, {
      spec: { matchConstraints: { resourceRules, namespaceSelector }, validations },
    }),
  );
  await t.admin.apply(
    t.object(group, 'ValidatingAdmissionPolicyBinding', name, {
      spec: { policyName: name, validationActions: ['Deny'] },
    }),
  );
  await t.eventually(() => expect(shop.admin.apply(probe, { dryRun: true })).rejects.toThrow('denied'));
}

describe('no secret reaches any channel', () => {
  test.concurrent('when a Secret is adopted, changed, copied, edited by hand and pruned', async () => {
    const { shop, run } = await guarded();
    await t.kubectl(['apply', '-n', shop.namespace, '-f', '-'], {
      input: t.toYaml([t.secret('login', { password: OLD })]),
    });
    const set = (password: string) => {
      const web = t.deployment('web', {
        replicas: 0,
        container: {
          args: ['--token=${var.token}', `--basic=${base64(password)}`],
          env: [{ name: 'SUM', value: hashOf('sha1', password) }],
        },
      });
      web.spec.template.metadata.annotations = { 'checksum/login': hashOf('sha256', base64(password)) };
      return [
        t.secret('login', { password }),
        t.configMap('copy', { url: `db://app:${encodeURIComponent(password)}@db` }),
        web,
      ];
    };
    const inputs = { 'inventory-policy': 'AdoptAll', outputs: 'token: ${var.token}' };
    expect((await run('apply', set(OLD), inputs)).code).toBe(0);
    await shop.admin.patch(t.secret('login'), { data: { pin: base64(PIN) } }, { manager: 'kubectl-edit' });
    const plan = await run('plan', set(NEW), inputs);
    expect(diffLines(plan, 'Secret/login')).toEqual([
      'change data.password hidden',
      'extra data.pin hidden drift kubectl-edit',
    ]);
    expect(
      (
        await run(
          'plan',
          set(NEW)
            .with(0, t.secret('login', { password: VAR }))
            .with(1, t.configMap('copy'))
            .slice(0, 2),
          inputs,
        )
      ).code,
    ).toBe(0);
    expect((await run('apply', [t.deployment('web', { replicas: 0 })], { 'secret-vars': '' })).outputs).toMatchObject({
      deleted: '2',
      updated: '1',
    });
  });

  test.concurrent('when a Secret is malformed, or its YAML is', async () => {
    const { run } = await guarded();
    const login = (pin: string) =>
      `apiVersion: v1\nkind: Secret\nmetadata:\n  name: login\nstringData:\n  phrase: ${NEW}\n  pin: ${pin}\n`;
    const typed = await run('apply', login(PIN));
    expect([typed.code, reportOn(typed, 'Secret/login').message]).toEqual([1, expect.stringContaining('pin')]);
    for (const broken of [`"${PIN}`, `*${PIN}`, `[${PIN}`]) expect((await run('apply', login(broken))).code).toBe(1);
  });

  test.concurrent('when the server echoes it, or refuses the login', async () => {
    const { shop, run } = await guarded();
    await denyWith(shop, 'secrets', t.secret('echo'), '"weak: " + string(object.data.password)');
    const labelled = t.object('v1', 'ConfigMap', 'labelled', { metadata: { labels: { token: '${var.token}!' } } });
    const denied = await run('apply', [t.secret('echo', { password: NEW }), labelled]);
    expect(reportOn(denied, 'Secret/echo').message).toContain('weak: ***');
    expect(reportOn(denied, 'ConfigMap/labelled').status).toBe('invalid');
    const unknown = await run('apply', [t.configMap('flags')], {
      kubeconfig: shop.kubeconfig.replace(t.bed.token, NEW),
    });
    expect(unknown.code).toBe(1);
  });

  test.concurrent('when a pod prints it, and the deploy fails and is rolled back', async () => {
    const { run } = await guarded();
    const env = [{ name: 'PASSWORD', valueFrom: { secretKeyRef: { name: 'login', key: 'password' } } }];
    const job = t.job('migrate', {
      container: { env },
      simulate: { 'exit-code': 1, log: 'cannot log in with $(PASSWORD)' },
    });
    await run('apply', [t.secret('login', { password: OLD })]);
    const failed = await run('apply', [t.secret('login', { password: NEW }), job], { rollback: true });
    expect(failed.outputs.result).toBe('rolled-back');
    expect(failed.log).toContain('cannot log in with ***');
  });
});

test.concurrent('a Secret that holds a name or a common word does not garble the report', async () => {
  const shop = await app({ wait: false });
  const set = (tag: string, replicas: number) => [
    t.secret('login', {
      database: 'storefront',
      namespace: shop.namespace,
      debug: 'true',
      user: 'admin',
      driver: 'postgres',
    }),
    t.deployment('storefront-web', { replicas, image: `ghcr.io/acme/storefront:${tag}` }),
    t.configMap('flags', { host: `postgresql-${tag}.${shop.namespace}`, user: `admin or administrator ${tag}` }),
  ];
  await shop.deploy(set('1', 0));
  await shop.admin.scale(t.deployment('storefront-web'), 1, { manager: 'kubectl' });
  const run = await shop.plan(set('2', 2), { 'force-conflicts': false });
  expect(reportOn(run, 'Deployment/storefront-web').message).toContain('set force-conflicts: true.');
  expect(diffLines(run, 'Deployment/storefront-web')[1]).toBe(
    'change APP.image ghcr.io/acme/storefront:1 ghcr.io/acme/storefront:2',
  );
  expect(diffLines(run, 'ConfigMap/flags')).toEqual([
    `change data.host postgresql-1.${shop.namespace} postgresql-2.${shop.namespace}`,
    'change data.user *** or administrator 1 *** or administrator 2',
  ]);
});

test.concurrent('names, values and messages never become a workflow command, markup or a mention', async () => {
  const shop = await app(INPUTS);
  const markup = '@octocat <img src=x> </details> [link](//x.example) ``` `#1` ##[error]planted';
  const text = `${markup}\n::error::planted\r::set-output name=result::planted\n\`\`\`\n# @octocat`;
  await denyWith(shop, 'configmaps', t.configMap('echo'), 'string(object.data.key)');
  const role = t.object('rbac.authorization.k8s.io/v1', 'Role', '@octocat <img src=x> `x` ##[error]planted', {
    metadata: { annotations: { text } },
  });
  const job = t.job('fails', { simulate: { 'exit-code': 1, log: text } });
  const runs = [
    () => shop.apply([role, job], {}, ON_PULL_REQUEST),
    () =>
      shop.plan(
        [t.configMap('echo', { key: markup }), t.configMap('text', { text }), t.object('v1', text, text)],
        {},
        ON_PULL_REQUEST,
      ),
    () => shop.plan([t.configMap('text', { text })], {}, ON_PULL_REQUEST),
  ];
  for (const start of runs) {
    const run = await start();
    const { log, summary, comment } = await channelsOf(shop, run);
    expect(log).toContain('planted');
    expect(run.annotations.filter(({ message }) => message.startsWith('planted'))).toEqual([]);
    expect(log).not.toMatch(/^\s*::set-output/m);
    for (const page of [summary, comment]) {
      expect(page).toContain('octocat');
      const outsideCode = page
        .replace(/^([> ]*)(`{3,})\w*\n[^]*?^\1\2$/gm, '')
        .replace(/<code>[^<]*<\/code>/g, '')
        .replace(/(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)/g, '');
      expect(outsideCode).not.toMatch(/octocat|<img|x\.example|#1/);
    }
  }
});
