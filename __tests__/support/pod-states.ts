// Pods that behave alike on a real node, by their command, and on the simulated one, by their annotations.
// Both tiers hold them to the same expectations, which keeps the simulation true.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Client } from '../../testbed/client.js';
import { eventually } from '../../testbed/eventually.js';
import { accessOf } from './kubeconfig.js';
import { configMap, namespace, object, pod, unique, type WorkloadOptions } from './objects.js';

const image = 'localhost:5000/box:1';
const missing = 'localhost:5000/missing:1';
const exit3 = { simulate: { 'exit-code': 3 }, container: { command: ['sh', '-c', 'exit 3'] } };
const failingProbe = { periodSeconds: 1, failureThreshold: 1, exec: { command: ['false'] } };
const mounting = (source: object): WorkloadOptions => ({
  container: { volumeMounts: [{ name: 'files', mountPath: '/files' }] },
  podSpec: { volumes: [{ name: 'files', ...source }] },
});

/** The pod; its phase and the state of its first container; its Warning events, or how they start. */
const CASES: Record<string, [WorkloadOptions, string, string[]]> = {
  running: [{}, 'Running running ready', []],
  completed: [{ container: { command: ['true'] }, podSpec: { restartPolicy: 'Never' } }, 'Succeeded Completed 0', []],
  failed: [{ ...exit3, podSpec: { restartPolicy: 'Never' } }, 'Failed Error 3', []],
  crashing: [exit3, 'Running CrashLoopBackOff', ['BackOff Back-off restarting failed container app in pod crashing_']],
  'crashing-init': [
    {
      simulate: { 'exit-code': 1, container: 'setup' },
      podSpec: { initContainers: [{ name: 'setup', image, command: ['false'] }] },
    },
    'Pending CrashLoopBackOff',
    ['BackOff Back-off restarting failed container setup'],
  ],
  unready: [
    { simulate: { 'failing-probe': 'readiness' }, container: { readinessProbe: failingProbe } },
    'Running running',
    ['Unhealthy Readiness probe failed:'],
  ],
  'not-alive': [
    { simulate: { 'failing-probe': 'liveness' }, container: { livenessProbe: failingProbe } },
    'Running CrashLoopBackOff',
    ['Unhealthy Liveness probe failed:', 'BackOff Back-off restarting'],
  ],
  'bad-pull': [
    { image: missing },
    'Pending ImagePullBackOff',
    [`Failed Failed to pull image "${missing}"`, 'Failed Error: ErrImagePull', 'Failed Error: ImagePullBackOff'],
  ],
  'never-pulled': [
    { image: missing, container: { imagePullPolicy: 'Never' } },
    'Pending ErrImageNeverPull',
    [`ErrImageNeverPull Container image "${missing}" is not present with pull policy of Never`],
  ],
  'bad-image-name': [
    { image: 'localhost:5000/Box:1' },
    'Pending InvalidImageName',
    ['InspectFailed Failed to apply default image tag'],
  ],
  'missing-secret': [
    { container: { envFrom: [{ secretRef: { name: 'absent' } }] } },
    'Pending CreateContainerConfigError',
    ['Failed Error: secret "absent" not found'],
  ],
  'missing-key': [
    { container: { env: [{ name: 'A', valueFrom: { configMapKeyRef: { name: 'present', key: 'absent' } } }] } },
    'Pending CreateContainerConfigError',
    ["Failed Error: couldn't find key absent in ConfigMap"],
  ],
  'missing-volume': [
    mounting({ configMap: { name: 'absent' } }),
    'Pending ContainerCreating',
    ['FailedMount MountVolume.SetUp failed for volume "files" : configmap "absent" not found'],
  ],
  'missing-volume-key': [
    mounting({ configMap: { name: 'present', items: [{ key: 'absent', path: 'file' }] } }),
    'Pending ContainerCreating',
    ['FailedMount MountVolume.SetUp failed for volume "files" : configmap references non-existent config key: absent'],
  ],
};

function stateOf({ phase, initContainerStatuses, containerStatuses }: any): string {
  const { state, ready } = (initContainerStatuses ?? containerStatuses)[0];
  const ended = state.terminated && `${state.terminated.reason} ${state.terminated.exitCode}`;
  return `${phase} ${state.waiting?.reason ?? ended ?? 'running'}${ready ? ' ready' : ''}`;
}

export function testPodStates(kubeconfig: string): void {
  const name = unique('states');
  const states = new Set<string>();
  const warnings = new Set<string>();
  const watching = new AbortController();
  afterAll(() => watching.abort());

  beforeAll(async () => {
    const client = new Client(accessOf(kubeconfig), name);
    await client.create(namespace(name));
    await client.apply(object('v1', 'ServiceAccount', 'default'));
    await client.create(configMap('present'));
    const follow = (kind: string, note: (seen: any) => void) =>
      void client.follow(`/api/v1/namespaces/${name}/${kind}`, note, watching.signal);
    follow('pods', ({ metadata, status }) => {
      if (status.containerStatuses) states.add(`${metadata.name}: ${stateOf(status)}`);
    });
    follow('events', ({ type, involvedObject, reason, message }) => {
      if (type === 'Warning') warnings.add(`${involvedObject.name}: ${reason} ${message}`);
    });
    for (const [podName, [options]] of Object.entries(CASES))
      await client.create(pod(podName, { image, probe: false, ...options }));
  });

  test.each(Object.entries(CASES))('the kubelet reports the pod "%s"', async (podName, [, state, events]) => {
    await eventually(() => {
      expect([...states]).toContain(`${podName}: ${state}`);
      for (const event of events) expect([...warnings]).toContainEqual(expect.stringContaining(`${podName}: ${event}`));
    }, 110_000);
  });
}
