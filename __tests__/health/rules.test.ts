import { expect, test } from '@jest/globals';
import { loadHealthRules } from '../../src/health/assess.js';
import { object } from '../support/objects.js';

const assess = await loadHealthRules([]);

/** Conditions from `Type=Status/Reason`. */
const says = (...texts: string[]) => ({
  conditions: texts.map((text) => text.split(/[=/]/)).map(([type, status, reason]) => ({ type, status, reason })),
});
const live = (apiVersion: string, kind: string, spec: object, status: object | undefined, metadata = {}) =>
  object(apiVersion, kind, 'a', { metadata: { generation: 2, ...metadata }, spec, status });
const app = (kind: string, spec: object, status: object, metadata = {}) =>
  live('apps/v1', kind, spec, { observedGeneration: 2, ...status }, metadata);
const halfway = { replicas: 2, readyReplicas: 2, availableReplicas: 2, updatedReplicas: 1 };
const applying = (fields: object) => ({
  managedFields: [{ manager: 'kapply', operation: 'Apply', fieldsV1: { 'f:spec': fields } }],
});

test.each(
  [
    ['a Deployment with old pods', app('Deployment', { replicas: 1 }, halfway), 'progressing'],
    ['an unobserved change', app('Deployment', { replicas: 0 }, { observedGeneration: 1 }), 'progressing'],
    ['a declared pause', app('Deployment', { paused: true }, halfway, applying({ 'f:paused': {} })), 'ready'],
    ['a pause by hand', app('Deployment', { paused: true }, halfway, applying({})), 'failed'],
    ['a StatefulSet in mid-update', app('StatefulSet', { replicas: 2 }, halfway), 'progressing'],
    [
      'a reached partition',
      app('StatefulSet', { replicas: 2, updateStrategy: { rollingUpdate: { partition: 1 } } }, halfway),
      'ready',
    ],
    [
      'OnDelete with unready pods',
      app('StatefulSet', { replicas: 3, updateStrategy: { type: 'OnDelete' } }, halfway),
      'progressing',
    ],
    [
      'a DaemonSet with old pods',
      app('DaemonSet', {}, { desiredNumberScheduled: 1, numberAvailable: 1 }),
      'progressing',
    ],
    ['a running Job', live('batch/v1', 'Job', {}, { active: 1 }), 'progressing'],
    ['a failed Pod', live('v1', 'Pod', {}, { phase: 'Failed' }), 'failed'],
    ['an Ingress with no address', live('networking.k8s.io/v1', 'Ingress', {}, {}), 'progressing'],
    [
      'an unavailable APIService',
      live('apiregistration.k8s.io/v1', 'APIService', {}, says('Available=False')),
      'progressing',
    ],
    [
      'an autoscaler without metrics',
      live(
        'autoscaling/v2',
        'HorizontalPodAutoscaler',
        {},
        says('AbleToScale=True', 'ScalingActive=False/FailedGetResourceMetric'),
      ),
      'ready',
    ],
    ['a PodDisruptionBudget', live('policy/v1', 'PodDisruptionBudget', {}, says('DisruptionAllowed=False')), 'ready'],
    ["Knative's Service", live('serving.knative.dev/v1', 'Service', {}, says('Ready=Unknown')), 'progressing'],
    ['a Certificate with no status', live('cert-manager.io/v1', 'Certificate', {}, undefined), 'progressing'],
  ].map(([name, sample, state]) => ({ name, sample, state })),
)('$name is $state', ({ sample, state }) => expect(assess(sample).state).toBe(state));

test.each([
  [undefined, 'unknown'],
  [says('Ready=True', 'Active=False'), 'ready'],
  [says('Ready=False/ConfigError'), 'failed'],
  [says('Ready=True', 'Synced=False/ReconcileError'), 'failed'],
  [says('Available=True', 'Degraded=False', 'Progressing=True/NewReplicaSetAvailable'), 'ready'],
  [says('Running=True/Running'), 'progressing'],
  [says('Running=True/Successful', 'Failure=False'), 'ready'],
  [says('Running=False/Running', 'Failure=True/Failed'), 'failed'],
  [{ observedGeneration: 1, ...says('Ready=True') }, 'progressing'],
  [{ parents: [says('Accepted=True', 'ResolvedRefs=False')] }, 'progressing'],
  [{ phase: 'Running' }, 'ready'],
  [{ state: 'UPDATE_FAILED' }, 'failed'],
  [{ components: { db: { state: 'Provisioning' } } }, 'progressing'],
  [{ replicas: 3, readyReplicas: 2 }, 'progressing'],
])('a custom resource with the status %j is %s', (status, state) => {
  expect(assess(live('example.com/v1', 'Gadget', {}, status)).state).toBe(state);
});

const check = {
  apiVersion: 'example.com/v1',
  kind: 'Gadget',
  current: 'status.n > 0',
  failed: 'status.n > 1',
  inProgress: 'status.n > 2',
};

test.each([
  [{ n: 3 }, 'progressing'],
  [{ n: 2 }, 'failed'],
  [{ n: 1, ...says('Ready=False') }, 'ready'],
  [{ n: 1, observedGeneration: 1 }, 'progressing'],
  [{ n: 0 }, 'progressing'],
  [undefined, 'progressing'],
])('health-checks read %j as %s, in any version', async (status, state) => {
  expect((await loadHealthRules([check]))(live('example.com/v2', 'Gadget', {}, status)).state).toBe(state);
});

test('a health check that is not CEL is refused by name', async () => {
  await expect(loadHealthRules([{ ...check, failed: 'a ==' }])).rejects.toThrow('"failed" of Gadget is not valid CEL');
});
