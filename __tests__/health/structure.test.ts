import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { healthOf, says, table } from './status-table.js';

const READY = says('Ready=True');
const full = { replicas: 3, updatedReplicas: 3, readyReplicas: 3, availableReplicas: 3 };
const three = { replicas: 3 };

table('the counts of a Deployment', [
  ['ready', full, three],
  ['progressing', { ...full, availableReplicas: 2 }, three],
  ['progressing', { ...full, ...READY }, { replicas: 4 }],
  ['progressing', full, { replicas: 2 }],
  ['progressing', { ...full, replicas: 4 }, three],
  ['progressing', { replicas: 3, unavailableReplicas: 3 }],
  ['progressing', { replicas: 3, updatedReplicas: 3 }],
  ['progressing', { readyReplicas: 0 }],
  ['tentative', three, three],
  ['ready', { ...three, ...READY }, three],
  ['ready', { replicas: 0, ...says('Available=False/MinimumReplicasUnavailable') }, { replicas: 0 }],
  ['progressing', { replicas: 0, phase: 'ScalingDown' }, { replicas: 0 }],
  ['ready', full, { replicas: 1, shards: 3 }],
  ['ready', full, { replicas: 5, autoscaling: { maxReplicas: 9 } }],
  ['progressing', full, { replicas: 5, autoscaling: { enabled: false } }],
  ['ready', { replicas: 5, readyReplicas: 2, allocatedReplicas: 2, reservedReplicas: 1 }, { replicas: 5 }],
]);

const halfway = { ...full, updatedReplicas: 1, currentRevision: 'a', updateRevision: 'b' };
table('the counts and revisions of a StatefulSet', [
  ['progressing', halfway, three],
  ['progressing', { ...READY, replicas: 3, readyReplicas: 3, currentRevision: 'a', updateRevision: 'b' }],
  ['progressing', { ...halfway, updatedReplicas: 3 }, three],
  ['ready', { ...halfway, updatedReplicas: 3, ...READY }, three],
  ['ready', halfway, { ...three, updateStrategy: { rollingUpdate: { partition: 2 } } }],
  ['ready', halfway, { ...three, updateStrategy: { partition: '50%' } }],
  ['progressing', halfway, { ...three, updateStrategy: { partition: 1 } }],
  ['ready', halfway, { ...three, updateStrategy: { type: 'OnDelete' } }],
]);

const daemons = { desiredNumberScheduled: 4, numberMisscheduled: 0, numberReady: 4, numberAvailable: 4 };
table('the counts of a DaemonSet', [
  ['ready', { ...daemons, updatedNumberScheduled: 4 }],
  ['progressing', { ...daemons, updatedNumberScheduled: 3 }],
  ['progressing', daemons],
  ['progressing', { ...daemons, updatedNumberScheduled: 4, numberAvailable: 3 }],
  ['ready', { desiredNumberScheduled: 0, numberReady: 0 }],
]);

table('counts under other names', [
  ['progressing', { ready: 2, instances: 3 }],
  ['progressing', { readyMembers: 2 }, { size: 3 }],
  ['ready', { replicas: 1, readyReplicas: 1 }, { size: 100 }],
  ['progressing', { matchedPods: 3, updatedPods: 3, readyPods: 2 }],
  ['progressing', { state: 'ready', desiredWorkerReplicas: 4, readyWorkerReplicas: 1, maxWorkerReplicas: 9 }],
  ['ready', { desiredWorkerReplicas: 4, readyWorkerReplicas: 4, maxWorkerReplicas: 9 }],
  ['progressing', { phase: 'Ready', availableNodes: 3 }, { nodeSets: [{ count: 3 }, { count: 2 }] }],
  ['progressing', { members: { ready: ['a'], unready: ['b'] } }],
  ['progressing', { ready: '1/3' }],
  ['progressing', { scale: { statusReplicas: '2/2' } }, three],
  ['progressing', { scale: { statusReplicas: '2/5' } }, { replicas: 1 }],
  ['ready', { ready: '3/3' }],
]);

table('numbers that count no workload', [
  ['ready', { ...READY, total: 256, available: 200 }],
  ['ready', { ...READY, totalAddresses: 256, availableAddresses: 0, totalRows: 9, updatedRows: 1 }],
  ['ready', { ...READY, cidr: '10/24', usage: '3/10' }],
  ['unknown', { observedGeneration: 2, runningRunners: 0, pendingRunners: 0 }],
  ['unknown', { sent: 4, failed: 1 }],
  ['unknown', { active: 3 }],
]);

table('components', [
  ['progressing', { ...READY, components: { db: { statefulSet: halfway } } }],
  ['progressing', { web: { readyReplicas: 2 }, db: { readyReplicas: 1 } }, { web: three, db: { replicas: 1 } }],
  ['ready', { web: { readyReplicas: 3 }, db: { readyReplicas: 1 } }, { ...three, db: { replicas: 1 } }],
  ['progressing', { pools: [{ name: 'b', readyReplicas: 1 }] }, { pools: [{ name: 'b', ...three }] }],
  ['progressing', { ...READY, pools: [full, three] }],
  ['progressing', { ...says('Configured=True'), proxy: { replicas: 1, updatedReplicas: 1 } }],
  ['progressing', { deployment: { ...full, generation: 5, observedGeneration: 4 } }],
  ['ready', { deployment: { ...full, observedGeneration: 1 } }],
  ['progressing', { ...READY, components: [{ name: 'db', phase: 'Failed' }] }],
  ['failed', { components: [{ name: 'db', phase: 'Failed' }] }],
  ['ready', { ...READY, components: { db: { ready: false } } }, { db: { enabled: false } }],
  ['ready', { ...READY, components: { db: { state: 'NotInstalled', ready: false } } }],
  ['progressing', { ...says('Healthy=True'), v1beta2: says('RollingOut=True') }],
]);

table('history and side issues', [
  ['ready', { ...READY, history: [{ phase: 'Failed', replicas: 3, readyReplicas: 0 }], lastRun: { phase: 'Failed' } }],
  ['ready', { ...READY, backup: { phase: 'Failed' }, hook: { terminated: { exitCode: 1 } } }],
  ['ready', { ...full, upgrades: [{ state: 'Failed', completionTime: '2024-05-01T10:00:00Z' }] }],
  ['ready', { state: 'Completed', ...says('CleanupCompleted=Unknown/Pending') }, {}, 'Backup'],
  ['ready', { phase: 'Succeeded', nodes: { first: { phase: 'Failed' } } }, {}, 'Workflow'],
  ['unknown', { byPod: [{ engines: [{ state: 'error' }] }], upgrade: { available: false } }],
  ['ready', { state: 'ready', ...says('EncryptionEnabled=False', 'BackupsReady=False/Disabled') }],
]);

table('the counts of a Job', [
  ['progressing', { active: 1, startTime: '2024-05-01T10:00:00Z' }],
  ['progressing', { active: 1, succeeded: 2, failed: 1 }, { completions: 3 }],
  ['progressing', { active: 0, failed: 1 }, { backoffLimit: 2 }],
  ['failed', { active: 0, failed: 3 }, { backoffLimit: 2 }],
  ['ready', { desired: 3, succeeded: 3, failed: 1 }],
  ['progressing', { job: { succeeded: 1, active: 0 } }, { job: { completions: 2 } }],
  ['unknown', { active: [{ name: 'a' }], failed: 1 }, { schedule: '@daily' }, 'CleanupJob'],
  ['progressing', { phase: 'Running' }, {}, 'CleanupJob'],
]);

const waiting = (reason: string) => ({ containerState: { waiting: { reason } } });
const exited = (exitCode: number, reason: string) => ({ containerState: { terminated: { exitCode, reason } } });
table("a container's state", [
  ['ready', { containerState: { running: {} }, readyReplicas: 1 }],
  ['progressing', { containerState: { running: {} }, readyReplicas: 0 }],
  ['progressing', waiting('ContainerCreating')],
  ['failed', waiting('CrashLoopBackOff')],
  ['failed', { phase: 'Running', ...waiting('ImagePullBackOff') }],
  ['failed', waiting('CreateContainerConfigError')],
  ['failed', exited(137, 'OOMKilled')],
  ['ready', { ...exited(0, 'Completed'), readyReplicas: 0 }],
  ['progressing', { pod: { containerStatuses: [{ ready: false, state: { running: {} } }] } }],
  [
    'ready',
    { containerStatuses: [{ ready: true, state: { running: {} }, lastState: { terminated: { exitCode: 1 } } }] },
  ],
]);

table('conditions', [
  ['progressing', says('Available=False', 'Degraded=True/PodsStarting')],
  ['progressing', says('Available=True', 'Degraded=True/Reconciled')],
  ['failed', says('Degraded=True/SyncError')],
  ['progressing', says('Ready=False/ScalingDown')],
  ['progressing', says('Ready=True', 'ScalingDown=True')],
  ['progressing', says('Ready=True/Creating')],
  ['ready', says('Available=True/Reconciling')],
  ['ready', says('Active=True', 'ScalingLimited=True', 'NoErrors=True')],
  ['progressing', says('Available=True', 'RolloutComplete=False')],
  ['ready', says('FailureDomainsAvailable=True', 'ErrorPagesReady=True', 'CriticalAddonsReady=True')],
  ['progressing', { conditions: { Ready: { status: 'False' } } }],
  [
    'progressing',
    { conditions: [{ type: 'Ready', status: 'False', reason: 'FetchFailed', message: 'retrying in 9s' }] },
  ],
  ['unknown', says('SpecError=False')],
  ['progressing', { conditions: [] }],
  ['tentative', { state: {} }],
  ['progressing', { state: 2, reason: 'the route has an error' }],
]);

table('a state that the spec asks for', [
  ['ready', { phase: 'Stopped', ...says('Ready=False') }, { running: false }],
  ['progressing', { phase: 'Stopping' }, { running: false }],
  ['progressing', { phase: 'Stopped' }, { running: true }],
  ['ready', { jobState: 'SUSPENDED', managerState: 'MISSING' }, { job: { state: 'suspended' } }],
  ['progressing', says('Ready=False'), { backup: { state: 'suspended' } }],
]);

test.each(
  Object.entries({
    progressing: `ScalingDown SCALE_DOWN ShuttingDown TearingDown CoolingDown DrainingDown ScalingUp SettingUp BackingUp
      FailingOver Failover RecoveringFromFailure ErrorRecovery RetryingAfterError RestartingAfterCrash DeletingFailedPods
      WaitingForFailedNodes UPDATE_FAILED_ROLLBACK_IN_PROGRESS RollingBack RolledBack Cancelling ResolvingConflicts
      Degraded Unhealthy Down red Blocked Unreachable Lost BackOff Timeout ErrorUnschedulable QuotaExceeded
      BecomingReady WaitingForReady NotReady Bootstrap Upgrade ProvisioningStarted NoReplicasAvailable
      PartiallyAvailable DegradedButAvailable RollbackComplete`,
    failed: `Failed Error ScalingDownFailed ProvisioningFailed ErrorCreatingPod FailedToStart CREATE_FAILED InvalidSpec
      ProvisioningFailedWithError CompletedWithErrors CrashLoopBackOff DeadlineExceeded Rejected`,
    ready: `Running ScaledDown ScaledToZero FailedOver RunningWithoutErrors NoErrors RecoveredFromError
      ProvisioningComplete Listening UpToDate ScaleDownComplete ScalingDownSucceeded FailoverCompleted SetupComplete
      CreatingDone ConflictResolved`,
  }).flatMap(([state, phases]) => phases.split(/\s+/).map((phase) => [phase, state])),
)('the phase %s is %s', (phase, state) => expect(healthOf({ phase }).state).toBe(state));

test('a message names the part that is not ready', () => {
  const { message } = healthOf({ pools: [{ name: 'hot', replicas: 3, readyReplicas: 1 }] });
  expect(message).toBe('In status.pools.hot: 1 of 3 replicas ready.');
});

test('a status and a spec of any shape have a health', () => {
  const field = fc.constantFrom(
    ...`replicas readyReplicas ready phase state conditions type status waiting terminated components name active
      failed updateStrategy partition nodeSets availableNodes count errors parents v1beta2`.split(/\s+/),
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, true, false, 0, 3, -1.5, '', '1/3', 'Ready', 'Failed'),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(field, tie('value'), { maxKeys: 5 }),
    ),
  }));
  const hasCleanMessage = (status: unknown, spec: unknown) => !/undefined|NaN/.test(healthOf(status, spec).message);
  fc.assert(fc.property(value, value, hasCleanMessage), { numRuns: 2000 });
});
