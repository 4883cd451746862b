import { expect, test } from '@jest/globals';
import { healthOf, says, table } from './status-table.js';

const at = (minute: number, type: string) => ({
  type,
  status: 'True',
  lastTransitionTime: `2024-05-01T10:0${minute}:00Z`,
});

table('conditions beside a summary that is true', [
  ['progressing', says('Ready=True', 'ConfigError=True')],
  ['progressing', says('Available=True', 'DatabaseDegraded=True')],
  ['progressing', says('Ready=True', 'UpgradeInProgress=True')],
  ['failed', says('Ready=True', 'Valid=False/InvalidSpec')],
  ['progressing', says('Ready=True/ReconcileError')],
  ['ready', says('Ready=True', 'NoSyncError=True', 'ConfigError=False')],
  ['ready', says('Ready=True', 'LastBackupFailed=True')],
  ['progressing', says('Ready=True', 'LastBackupFailed=True'), {}, 'BackupPlan'],
]);

table('conditions beside a summary that is not true', [
  ['progressing', says('Ready=Unknown/Progressing', 'Released=False/UpgradeFailed')],
]);

table('conditions with no summary', [
  ['progressing', says('Created=True', 'Wired=False/SecretNotFound')],
  ['progressing', says('Initialized=True', 'Launched=Unknown/Launching')],
  ['failed', says('Associate=False/AssociateFailed')],
  ['ready', { phase: 'Running', ...says('Backup=False/BackupFailed') }],
  ['progressing', says('TopologyDrift=True')],
  ['progressing', says('NoPodsMatched=True')],
  ['ready', says('Reconciled=True', 'Fenced=False/NotFenced', 'UpdateAvailable=False')],
  ['ready', says('NoClusterDataConflict=True', 'NoDiskPressure=True')],
  ['ready', { conditions: [at(1, 'Creating'), at(2, 'Running')] }],
  ['progressing', { conditions: [at(2, 'Creating'), at(1, 'Running')] }],
]);

table('conditions whose status is neither True nor False', [
  ['ready', says('Ready=TRUE')],
  ['ready', says('Deployed=Success')],
  ['failed', says('Deploy=Failed')],
  ['progressing', says('Deploy=InProgress')],
  ['ready', says('Approved')],
  ['progressing', says('Ready')],
  ['progressing', { health: { status: 'Healthy' }, ...says('SyncError') }],
  ['ready', { health: { status: 'Healthy' }, ...says('OrphanedResourceWarning') }],
]);

const entry = (name: string, controllerName: string, observedGeneration: number) => ({
  parentRef: { name },
  controllerName,
  conditions: [{ type: 'Accepted', status: 'True', observedGeneration }],
});
const both = { parentRefs: [{ name: 'a' }, { name: 'b' }] };
table('the parents of a route', [
  ['progressing', { parents: [entry('a', 'x', 2), entry('b', 'y', 1)] }, both],
  ['ready', { parents: [entry('a', 'x', 2), entry('b', 'x', 1)] }, both],
  ['ready', { parents: [entry('a', 'x', 2), entry('b', 'y', 1)] }, { parentRefs: [{ name: 'a' }] }],
  ['progressing', { parents: [entry('a', 'x', 2), { parentRef: { name: 'b' }, controllerName: 'y' }] }, both],
]);

table('a status that has only begun', [
  ['progressing', { id: 0, conditions: [] }],
  ['tentative', { id: 7, conditions: [] }],
  ['tentative', { active: [], conditions: [] }, { schedule: '@daily' }],
  ['tentative', {}],
  ['progressing', { atProvider: { id: 'a' }, ...says('Synced=True') }],
  ['ready', { atProvider: { id: 'a' }, ...says('Synced=True', 'Ready=True') }],
  ['progressing', { ackResourceMetadata: { region: 'a' } }],
]);

table('single fields', [
  ['failed', { phase: 'Ready', validationErrors: ['no such class'] }],
  ['progressing', { lastError: 'no route to host' }],
  ['ready', { phase: 'Ready', lastError: 'no route to host' }],
  ['progressing', { failureDetails: { message: 'no such repository' } }],
  ['progressing', { message: 'Waiting for the bucket' }],
  ['unknown', { message: 'Copied 3 files, 0 failed' }],
  ['progressing', { id: 'a', databaseReady: false }],
  ['progressing', { id: 'a', upgrading: true }],
  ['unknown', { id: 'a', tracing: true, deprecated: false }],
  ['failed', { result: 'Failed' }],
  ['progressing', { lastOperation: { type: 'Reconcile', state: 'Processing' } }],
  ['progressing', { operationalStatus: 'OK', provisioning: { state: 'inspecting' } }],
  ['ready', { phase: 'Ready', backupStatus: 'NotConfigured' }],
  ['failed', { backupStatus: 'Failed' }],
  ['progressing', { machineCount: 3, readyMachineCount: 3, degradedMachineCount: 1 }],
  ['progressing', { phase: 'Ready', reconciledGeneration: 1 }],
  ['ready', { phase: 'Ready', reconciledGeneration: 1, observedGeneration: 2 }],
]);

table('what runs against what should run', [
  ['progressing', { phase: 'Running', currentVersion: '1.2.3', targetVersion: '1.2.30' }],
  ['ready', { phase: 'Running', currentVersion: 'v8.0.32', desiredVersion: '8.0' }],
  ['progressing', { phase: 'Running', currentVersion: '3.4.1' }, { version: '3.5.0' }],
  ['ready', { phase: 'Running', currentVersion: '3.4.1' }, { version: 'stable' }],
  ['progressing', { currentState: 'Off', desiredState: 'On' }],
]);

const steps = says('Running=True/Running', 'Restart=True', 'ClientFailure=True', 'Successful=True');
table('runs', [
  ['progressing', says('Created=True'), {}, 'TrainingJob'],
  ['progressing', { phase: 'Running' }, {}, 'BackupSession'],
  ['progressing', { phase: 'Accepted' }, {}, 'DataUpload'],
  ['ready', { phase: 'Successful', ...steps }],
  ['failed', { phase: 'Completed', ...says('Failed=True') }, {}, 'Backup'],
  ['progressing', { phase: 'Succeeded', endpointAttributes: 'a', ...says('Ready=False') }],
]);

test.each(
  Object.entries({
    progressing: `Unassigned Unreconciled Unusable Inaccessible Incompatible Abnormal Faulty Drifted INPROGRESS NOTREADY
      NoLeader NoQuorum ApprovalRequired OnHold Deferred Deploy Maintenance Retry ConnectionRefused`,
    failed: 'CREATEFAILED Timedout Malformed Corrupted',
    ready: 'Replicating Enforcing Managing Unsealed Unchanged InSync Succeed Validated UpgradeNotNeeded',
  }).flatMap(([state, phases]) => phases.split(/\s+/).map((phase) => [phase, state])),
)('the phase %s is %s', (phase, state) => expect(healthOf({ phase }).state).toBe(state));
