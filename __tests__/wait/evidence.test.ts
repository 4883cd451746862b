// Each test plays an autoscaler, a kubelet or a provisioner, in the words of its source.
import { afterAll, describe, expect, test } from '@jest/globals';
import { causeOf } from '../../src/health/diagnosis/causes.js';
import { Evidence } from '../../src/health/diagnosis/evidence.js';
import { progressing } from '../../src/health/health.js';
import { readRolloutFailures } from '../../src/health/rollout-pods.js';
import * as t from '../support/index.js';
import { isNodeList, listing, node } from '../support/nodes.js';
import { startProxy, type FaultProxy } from '../support/proxy.js';
import { setUp, withPermissions, WRITE } from './bed.js';

/** Its reason, its message, and how many seconds after the first it came. */
type Said = [reason: string, message: string, after?: number];
type Bed = Awaited<ReturnType<typeof setUp>>;

const proxies: FaultProxy[] = [];
afterAll(() => Promise.all(proxies.map((proxy) => proxy.close())));

async function through(intercept: FaultProxy['intercept']) {
  const proxy = await startProxy(t.bed, { intercept });
  proxies.push(proxy);
  return setUp({ as: async (namespace) => proxy.kubeconfig(namespace) });
}

async function tell({ admin }: Bed, { kind, metadata: { name, namespace, uid } }: any, said: Said[]) {
  const first = Date.now() - 60_000;
  for (const [index, [reason, message, after = index]] of said.entries()) {
    const type = /^Failed|Failed$/.test(reason) ? 'Warning' : 'Normal';
    const lastTimestamp = new Date(first + after * 1000).toISOString();
    const event = { involvedObject: { kind, name, namespace, uid }, type, reason, message, lastTimestamp };
    await admin.create(t.object('v1', 'Event', t.unique('event'), event));
  }
}

/** What a wait finds once the grace is over. */
async function causeFor({ cluster, admin, stopper }: Bed, ref: any) {
  const [evidence, object] = [new Evidence(cluster, stopper.signal, () => undefined), await admin.get(ref)];
  const podFailures = await readRolloutFailures(evidence, object);
  return causeOf(evidence, { object, health: progressing('Not yet.'), podFailures });
}

async function unscheduled({ admin }: Bed, count: number) {
  const pending = async () =>
    (await admin.list('v1', 'Pod')).filter((pod) => /Unschedulable/.test(JSON.stringify(pod)));
  await t.eventually(async () => (await pending()).length === count);
  return pending();
}

describe('a pod that fits no node', () => {
  const podSpec = { nodeSelector: { pool: 'new' } };
  const cloud = listing([node('a', { providerID: 'aws:///eu-west-1a/i-1' })]);
  const withKarpenter = listing([node('a', { providerID: 'aws:///i-1' }, { 'karpenter.sh/nodepool': 'default' })]);
  const forbidden: FaultProxy['intercept'] = (request) => (isNodeList(request) ? { status: 403 } : undefined);
  const metal = [...Array(150).keys()].map((n) => node(`metal-${n}`));
  const triggered: Said = ['TriggeredScaleUp', 'pod triggered scale-up: [{pool 0->1 (max: 3)}]'];
  const nominated: Said = ['Nominated', 'Pod should schedule on: nodeclaim/default-abc'];
  const notTriggered = (why: string, after?: number): Said => [
    'NotTriggerScaleUp',
    `pod didn't trigger scale-up: ${why}`,
    after,
  ];
  const karpenter = (why: string): Said => ['FailedScheduling', `Failed to schedule pod, ${why}`];
  const mismatch = notTriggered("1 node(s) didn't match Pod's node affinity/selector");
  const incompatible = karpenter('incompatible requirements, label "pool" does not have known values');

  test.concurrent.each<[string, boolean, FaultProxy['intercept'], Said[]]>([
    ['no node has a providerID', true, listing(metal), []],
    ['only the last node has one', false, listing([...metal, node('z', { providerID: 'gce://z' })]), []],
    ['an autoscaler may be at work, in silence', false, cloud, []],
    ['the Nodes cannot be read', false, forbidden, []],
    ['the cluster autoscaler refuses', true, cloud, [mismatch]],
    ['it refuses and the Nodes cannot be read', true, forbidden, [mismatch]],
    ['its groups are full', true, cloud, [triggered, notTriggered('1 max node group size reached')]],
    [
      'it backs off',
      false,
      cloud,
      [triggered, notTriggered('1 max node group size reached, 1 in backoff after failed scale-up')],
    ],
    ['one scale-up has failed', false, cloud, [['FailedScaleUp', 'Node scale up in zones a failed: out of resources']]],
    ['it has changed its mind', false, cloud, [mismatch, triggered]],
    ['it refuses and promises in one second', false, cloud, [triggered, notTriggered('', 0)]],
    ['Karpenter refuses', true, withKarpenter, [incompatible]],
    [
      'Karpenter finds nothing in stock',
      false,
      withKarpenter,
      [karpenter('no instance type has the required offering')],
    ],
    ['one autoscaler promises and the other refuses', false, cloud, [nominated, mismatch]],
    ['one refuses and Karpenter is silent', false, withKarpenter, [mismatch]],
    ['both refuse', true, withKarpenter, [mismatch, incompatible]],
  ])('where %s, it is a fault: %s', async (_, isFault, nodes, said) => {
    const bed = await through(nodes);
    const pod = await bed.admin.create(t.pod('big', { podSpec }));
    await Promise.all([unscheduled(bed, 1), tell(bed, pod, said)]);
    expect(await causeFor(bed, pod)).toMatchObject({ isFault });
  });

  test.concurrent.each([0, 2])('a node that was promised to its sibling %d may take it too', async (index) => {
    const bed = await through(listing([]));
    const web = await bed.admin.create(t.deployment('web', { replicas: 3, podSpec }));
    await tell(bed, (await unscheduled(bed, 3))[index], [nominated]);
    await t.eventually(async () => (await bed.admin.get(web)).status.updatedReplicas === 3);
    expect(await causeFor(bed, web)).toMatchObject({ isFault: false, message: expect.stringContaining('nodeclaim') });
  });

  test.concurrent('silence lasts until the timeout, and a refusal fails early with its words', async () => {
    const bed = await through(cloud);
    const web = t.deployment('web', { podSpec });
    expect((await bed.deploy(web, 5000)).status).toBe('timed-out');
    await tell(bed, (await unscheduled(bed, 1))[0], [mismatch]);
    const message = expect.stringMatching(/without the label pool=new.*didn't trigger scale-up/);
    expect(await bed.deploy(web, 0)).toMatchObject({ status: 'failed', message });
  });

  test.concurrent('it may get the place of an old pod that is slow to stop', async () => {
    const { deploy } = await setUp();
    const apart = [{ topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'web' } } }];
    const web = (image: string) =>
      t.deployment('web', {
        image,
        simulate: { 'stop-after': '6s' },
        podSpec: { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } } },
        spec: { strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } } },
      });
    await deploy(web('app:1'));
    expect((await deploy(web('app:2'))).status).toBe('ready');
  });

  test.concurrent('no autoscaler helps one whose PVC does not exist', async () => {
    const volumes = [{ name: 'v', persistentVolumeClaim: { claimName: 'absent' } }];
    const result = await (await through(cloud)).deploy(t.pod('db', { podSpec: { volumes } }), 0);
    expect(result).toMatchObject({ status: 'failed', message: expect.stringContaining('"absent" not found') });
  });
});

describe('a container that has not started', () => {
  const volumes = [
    {
      name: 'v',
      secret: {
        secretName: 'there',
        items: [
          { key: 'password', path: 'a' },
          { key: 'pin', path: 'b' },
        ],
      },
    },
  ];
  const mount = (why: string): Said => ['FailedMount', `MountVolume.SetUp failed for volume "v" : ${why}`];
  const noDriver = mount('driver name ebs.csi.aws.com not found in the list of registered CSI drivers');
  const pulling: Said = ['Pulling', 'Pulling image "app:1"'];
  const pullFailed = (why: string): Said => ['Failed', `Failed to pull image "app:1": ${why}`];
  const creating = { reason: 'ContainerCreating' };
  const backOff = { reason: 'ImagePullBackOff', message: 'Back-off pulling image "app:1"' };
  const pull = (message: string) => ({ reason: 'ErrImagePull', message });
  const config = (message: string) => ({ reason: 'CreateContainerConfigError', message });
  const head = 'failed to do request: Head "https://registry.example/v2/ratelimit/manifests/1"';

  test.concurrent.each<[string, boolean, object, Said[]]>([
    ['a CSI driver that is not registered yet', false, creating, [noDriver]],
    [
      'a volume that is attached elsewhere',
      false,
      creating,
      [['FailedAttachVolume', 'Multi-Attach error for volume "v"']],
    ],
    ['a network that is not ready', false, creating, [['FailedCreatePodSandBox', 'plugin "cilium-cni" not found']]],
    ['a missing Secret', true, creating, [mount('secret "absent" not found')]],
    [
      'a missing Secret and a later timeout',
      true,
      creating,
      [mount('secret "absent" not found'), ['FailedMount', 'Unable to attach or mount volumes: timed out']],
    ],
    ['a missing Secret and a later pull', false, creating, [mount('secret "absent" not found'), pulling]],
    ['a Secret that has appeared since', false, creating, [mount('secret "there" not found')]],
    ["a volume's missing key", true, creating, [mount('references non-existent secret key: pin')]],
    [
      "a volume's key that has appeared since",
      false,
      creating,
      [mount('references non-existent secret key: password')],
    ],
    ["a variable's missing key", true, config("couldn't find key pin in Secret shop/there"), []],
    ["a variable's Secret that has appeared since", false, config('secret "there" not found'), []],
    ['a slow cache', false, config('failed to sync secret cache: timed out waiting for the condition'), []],
    ['a root image', true, config('container has runAsNonRoot and image will run as root'), []],
    ["the kubelet's rate limit", false, pull('pull QPS exceeded'), []],
    ["the registry's rate limit", false, pull('429 Too Many Requests - Server message: toomanyrequests'), []],
    ['an outage of the registry', false, pull('unexpected status: 503 Service Unavailable'), []],
    ['a pull that timed out', false, pull(`${head}: dial tcp 192.0.2.1:443: i/o timeout`), []],
    ['a registry that does not exist', true, pull(`${head}: dial tcp: lookup registry.example: no such host`), []],
    ['a back-off after a rate limit', false, backOff, [pullFailed('pull QPS exceeded')]],
    ['a back-off after a missing tag', true, backOff, [pulling, pullFailed('not found')]],
    ['a second pull that is under way', false, backOff, [pullFailed('not found'), pulling]],
    ['a login that is newer than the refusal', false, backOff, [pullFailed('401 Unauthorized')]],
    ['a login that was refused', true, backOff, [['Failed', 'Failed to pull image "app:1": 401 Unauthorized', 600]]],
  ])('after %s, it is a fault: %s', async (_, isFault, waiting, said) => {
    const bed = await setUp();
    const podSpec = { nodeName: 'node1', volumes, imagePullSecrets: [{ name: 'there' }] };
    await bed.admin.create(t.secret('there'));
    const pod = await bed.admin.create(t.pod('web', { simulate: { manual: 'true' }, podSpec }));
    const container = { name: 'app', image: 'app:1', imageID: '', ready: false, restartCount: 0, state: { waiting } };
    await Promise.all([bed.admin.setStatus(pod, { containerStatuses: [container] }), tell(bed, pod, said)]);
    expect(await causeFor(bed, pod)).toMatchObject({ isFault });
  });
});

describe('a PVC that a provisioner has not bound', () => {
  const failed = (why: string): Said => [
    'ProvisioningFailed',
    `failed to provision volume with StorageClass "fast": ${why}`,
  ];
  const code = (name: string, why = 'no') => failed(`rpc error: code = ${name} desc = ${why}`);

  async function storageClass({ admin }: Bed, volumeBindingMode = 'Immediate') {
    const fields = { provisioner: 'csi.example.com', volumeBindingMode };
    return (await admin.create(t.object('storage.k8s.io/v1', 'StorageClass', t.unique('fast'), fields))).metadata.name;
  }

  test.concurrent.each<[string, boolean, Said[], string?]>([
    ...['Aborted', 'Unavailable', 'Canceled', 'DeadlineExceeded'].map((name): [string, boolean, Said[]] => [
      name,
      false,
      [code(name)],
    ]),
    ['InvalidArgument', true, [code('InvalidArgument', 'invalid parameter timeout')]],
    ['PermissionDenied', true, [code('PermissionDenied')]],
    ['ResourceExhausted', true, [code('ResourceExhausted')]],
    ['ResourceExhausted on one node', false, [code('ResourceExhausted')], 'WaitForFirstConsumer'],
    ['throttling', false, [code('Internal', 'RequestLimitExceeded: Request limit exceeded')]],
    [
      'a snapshot that is not ready',
      false,
      [failed('error getting handle for DataSource Type VolumeSnapshot by Name a: snapshot a is not Ready')],
    ],
    [
      'an error and a later attempt',
      false,
      [code('Internal'), ['Provisioning', 'External provisioner is provisioning volume']],
    ],
    [
      'an error and a reminder',
      true,
      [code('Internal'), ['ExternalProvisioning', 'Waiting for a volume to be created']],
    ],
    [
      'a class that has appeared since',
      false,
      [
        ['ProvisioningFailed', 'storageclass.storage.k8s.io "fast" not found'],
        ['ExternalProvisioning', 'Waiting'],
      ],
    ],
  ])('after %s, it is a fault: %s', async (_, isFault, said, mode = 'Immediate') => {
    const bed = await setUp();
    const pvc = await bed.admin.create(t.pvc('data', { storageClassName: await storageClass(bed, mode) }));
    // The volume controller may not know the class yet, and so report an error of its own.
    await tell(
      bed,
      pvc,
      said.map(([reason, message], index) => [reason, message, 600 + index]),
    );
    expect(await causeFor(bed, pvc)).toMatchObject({ isFault, message: expect.stringContaining(said[0][1]) });
  });

  test.concurrent('a refusal fails the pod for which the scheduler has asked for the volume', async () => {
    const bed = await setUp();
    const pvc = await bed.admin.create(
      t.pvc('data', { storageClassName: await storageClass(bed, 'WaitForFirstConsumer') }),
    );
    await tell(bed, pvc, [['ProvisioningFailed', code('InvalidArgument')[1], 600]]);
    const volumes = [{ name: 'v', persistentVolumeClaim: { claimName: 'data' } }];
    const result = await bed.deploy(t.statefulSet('db', { podSpec: { volumes } }));
    expect(result).toMatchObject({ status: 'failed', message: expect.stringContaining('InvalidArgument') });
  });
});

describe('a Secret that the deploy has yet to make', () => {
  const definition = t.crd('Certificate');
  const installed = t.installCrd(definition);
  const certificate = t.customResource(definition, 'cert', { secretName: 'tls' });
  const says = (status: string) => ({ conditions: [{ type: 'Ready', status }] });
  const mounting = (secretName: string) => ({
    container: { volumeMounts: [{ name: 'v', mountPath: '/v' }] },
    podSpec: { volumes: [{ name: 'v', secret: { secretName } }] },
  });

  /** The Certificate is written and not awaited. */
  async function issuing(options = {}) {
    await installed;
    const bed = await setUp(options);
    await bed.write(certificate);
    await bed.admin.setStatus(certificate, says('False'));
    return bed;
  }

  test.concurrent.each([
    ['a volume', mounting('tls')],
    ['variables', { container: { envFrom: [{ secretRef: { name: 'tls' } }] } }],
  ])('as %s, it is awaited while its Certificate is being issued', async (_, options) => {
    const { deploy, admin } = await issuing();
    const web = t.deployment('web', options);
    expect((await deploy(web, 6000)).status).toBe('timed-out');
    await admin.create(t.secret('tls'));
    expect((await deploy(web)).status).toBe('ready');
  });

  test.concurrent('one that the Certificate does not name is a fault', async () => {
    expect((await (await issuing()).deploy(t.deployment('web', mounting('other')))).status).toBe('failed');
  });

  test.concurrent('one that is missing though the Certificate is ready is a fault', async () => {
    const { deploy, admin } = await issuing();
    await admin.setStatus(certificate, says('True'));
    expect((await deploy(t.deployment('web', mounting('tls')))).status).toBe('failed');
  });

  test.concurrent('one that cannot be read is taken to exist once the Certificate is ready', async () => {
    const resources = ['deployments', 'pods', 'events', 'certificates'];
    const { deploy, admin } = await issuing({
      as: withPermissions([{ resources, verbs: [...WRITE, 'list', 'watch'] }]),
    });
    await admin.setStatus(certificate, says('True'));
    expect((await deploy(t.deployment('web', mounting('tls')), 5000)).status).toBe('timed-out');
  });

  test.concurrent('it is awaited while a Job runs, for more than a few graces', async () => {
    const { write, admin } = await setUp();
    const waits = await Promise.all(
      [t.deployment('web', mounting('tls')), t.job('certgen', { simulate: { 'exit-after': '10m' } })].map(write),
    );
    void waits[1]().catch(() => undefined);
    expect((await waits[0](8000)).status).toBe('timed-out');
    expect((await admin.get(t.job('certgen'))).status.active).toBe(1);
  });
});
