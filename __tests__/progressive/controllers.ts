// Stand-ins for Flagger and Argo Rollouts. Each acts only when a test says so, and then as its source does.
import { createHash, randomUUID } from 'node:crypto';
import type { Client, Json } from '../../testbed/client.js';
import type { App } from '../e2e/app.js';
import * as t from '../support/index.js';

/** The CRDs take any spec and any status. */
export async function installCrds(group: string, version: string, plurals: Record<string, string>) {
  for (const [kind, plural] of Object.entries(plurals)) {
    const crd = t.crd(kind, { group, versions: [version] });
    await t.installCrd({
      ...crd,
      metadata: { name: `${plural}.${group}` },
      spec: { ...crd.spec, names: { kind, plural } },
    });
  }
}

const hashOf = (value: unknown) => createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 10);
const now = () => new Date().toISOString().replace(/\.\d+/, '');

export function ownedBy({ apiVersion, kind, metadata: { name, uid } }: Json, object: Json): Json {
  const ownerReferences = [{ apiVersion, kind, name, uid, controller: true }];
  return { ...object, metadata: { ...object.metadata, ownerReferences } };
}

export function markReady({ admin }: App, live: Json) {
  const conditions = [{ type: 'Ready', status: 'True' }];
  return admin.setStatus(live, { observedGeneration: live.metadata.generation, conditions });
}

export function canary(name: string, spec: Json = {}, kind = 'Deployment'): Json {
  const usual = {
    targetRef: { apiVersion: 'apps/v1', kind, name },
    service: { port: 80 },
    analysis: { interval: '1m' },
  };
  return t.object('flagger.app/v1beta1', 'Canary', name, { spec: { ...usual, ...spec } });
}

const STOP = 'flagger.app/scale-to-zero';
const AS_FLAGGER = { manager: 'flagger' };

/** After advanceCanary in https://github.com/fluxcd/flagger/blob/15bd6ad/pkg/controller/scheduler.go */
export class Flagger {
  constructor(
    private readonly admin: Client,
    private readonly name = 'web',
  ) {}

  async initialize() {
    await t.eventually(async () => Boolean((await this.admin.get(canary(this.name))) && (await this.target())));
    await this.setPhase('Initializing');
    await this.copyToPrimary();
    await this.untilReady('-primary');
    await this.scale(false);
    await this.setPhase('Initialized', { ...(await this.synced()), lastPromotedSpec: await this.hash() });
  }

  /** A failed Canary takes the new hash before it is asked whether anything has changed. */
  async sync() {
    await this.admin.setStatus(canary(this.name), { ...(await this.synced()), lastTransitionTime: now() });
  }

  async startAnalysis() {
    await this.event('Normal', `New revision detected! Scaling up ${this.name}`);
    await this.scale(true);
    await this.setPhase('Progressing', { ...(await this.synced()), canaryWeight: 10 });
  }

  async promote() {
    await this.copyToPrimary();
    await this.setPhase('Promoting');
  }

  async finish() {
    await this.scale(false);
    const { status } = await this.admin.get(canary(this.name));
    await this.setPhase('Succeeded', { lastPromotedSpec: status.lastAppliedSpec, canaryWeight: 0 });
  }

  async release() {
    await this.startAnalysis();
    await this.promote();
    await this.untilReady('-primary');
    await this.finish();
  }

  async fail(check: string) {
    await this.event('Warning', `Halt ${this.name} advancement ${check}`);
    await this.event('Warning', `Rolling back ${this.name} failed checks threshold reached 5`);
    await this.event('Warning', `Canary failed! Scaling down ${this.name}`);
    await this.scale(false);
    await this.setPhase('Failed', { ...(await this.synced()), canaryWeight: 0 });
  }

  async setPhase(phase: string, more: Json = {}) {
    const status = { Initialized: 'True', Succeeded: 'True', Failed: 'False' }[phase] ?? 'Unknown';
    const conditions = [{ type: 'Promoted', status, reason: phase, lastUpdateTime: now() }];
    await this.admin.setStatus(
      canary(this.name),
      { phase, conditions, lastTransitionTime: now(), ...more },
      AS_FLAGGER,
    );
  }

  async copyToPrimary() {
    const [owner, target] = [await this.admin.get(canary(this.name)), await this.target()];
    const template = await this.template();
    for (const { kind, metadata, data } of await this.configs())
      await this.admin.apply(ownedBy(owner, t.object('v1', kind, `${metadata.name}-primary`, { data })), AS_FLAGGER);
    for (const source of this.sourcesIn(template)) source.name += '-primary';
    const labels = { app: `${this.name}-primary` };
    template.metadata = { labels, annotations: { ...template.metadata.annotations, 'flagger-id': randomUUID() } };
    const spec = { selector: { matchLabels: labels }, template };
    await this.admin.apply(ownedBy(owner, t.object('apps/v1', target.kind, labels.app, { spec })), AS_FLAGGER);
  }

  async untilReady(suffix = '') {
    await t.eventually(async () => {
      const { metadata, status } = await this.target(suffix);
      const [all, updated] = [
        status.replicas ?? status.desiredNumberScheduled,
        status.updatedReplicas ?? status.updatedNumberScheduled,
      ];
      const available = status.availableReplicas ?? status.numberAvailable;
      return status.observedGeneration === metadata.generation && all > 0 && updated === all && available === all;
    });
  }

  async target(suffix = '') {
    const { kind } = (await this.admin.get(canary(this.name))).spec.targetRef;
    return this.admin.get(t.object('apps/v1', kind, this.name + suffix));
  }

  private async template() {
    const { template } = (await this.target()).spec;
    delete template.spec.nodeSelector?.[STOP];
    return template;
  }

  private async hash() {
    return hashOf(await this.template());
  }

  private sourcesIn(template: Json): Json[] {
    return (template.spec.volumes ?? []).map(({ configMap }: Json) => configMap);
  }

  private async configs() {
    return Promise.all(this.sourcesIn(await this.template()).map(({ name }) => this.admin.get(t.configMap(name))));
  }

  private async synced() {
    const tracked = (await this.configs()).map(({ metadata, data }) => [`configmap/${metadata.name}`, hashOf(data)]);
    return { lastAppliedSpec: await this.hash(), trackedConfigs: Object.fromEntries(tracked) };
  }

  private async scale(isUp: boolean) {
    const target = await this.target();
    const stopped = { template: { spec: { nodeSelector: { [STOP]: isUp ? null : 'true' } } } };
    await this.admin.patch(target, { spec: target.kind === 'DaemonSet' ? stopped : { replicas: +isUp } }, AS_FLAGGER);
  }

  private async event(type: string, message: string) {
    const { apiVersion, kind, metadata } = await this.admin.get(canary(this.name));
    const involvedObject = { apiVersion, kind, name: metadata.name, namespace: metadata.namespace, uid: metadata.uid };
    const fields = { involvedObject, type, reason: 'Synced', message, lastTimestamp: now() };
    await this.admin.create(t.object('v1', 'Event', `${this.name}.${process.hrtime.bigint().toString(16)}`, fields));
  }
}

export function rollout(strategy: Json, options: t.WorkloadOptions = {}): Json {
  const { spec } = t.deployment('web', { replicas: 1, ...options });
  return t.object('argoproj.io/v1alpha1', 'Rollout', 'web', { spec: { ...spec, strategy } });
}

const ROLLOUT = rollout({});

/** After https://github.com/argoproj/argo-rollouts/blob/9f8d111/rollout/sync.go */
export class ArgoRollouts {
  constructor(private readonly admin: Client) {}

  /** Makes the ReplicaSet of the current template, and writes a whole status for it. */
  async report(status: Json) {
    const live = await t.eventually(async () => (await this.admin.get(ROLLOUT)) ?? false);
    const workload = live.spec.workloadRef && (await this.admin.get(t.deployment(live.spec.workloadRef.name)));
    const { template } = (workload ?? live).spec;
    const hash = hashOf(template);
    const labels = { ...template.metadata.labels, 'rollouts-pod-template-hash': hash };
    const pods = {
      selector: { matchLabels: labels },
      template: { ...template, metadata: { ...template.metadata, labels } },
    };
    const spec = { replicas: status.abort ? 0 : 1, ...pods };
    await this.admin.apply(
      ownedBy(live, t.object('apps/v1', 'ReplicaSet', `web-${hash}`, { metadata: { labels }, spec })),
    );
    const value = {
      observedGeneration: String(live.metadata.generation),
      workloadObservedGeneration: workload && String(workload.metadata.generation),
      currentPodHash: hash,
      stableRS: status.phase === 'Healthy' ? hash : live.status?.stableRS,
      ...status,
    };
    await this.admin.patch(ROLLOUT, [{ op: 'add', path: '/status', value }], { subresource: 'status' });
  }

  promote() {
    return this.report({ phase: 'Healthy' });
  }

  pause(reason: string, currentStepIndex?: number) {
    const pauseConditions = [{ reason, startTime: now() }];
    return this.report({ phase: 'Paused', message: reason, controllerPause: true, pauseConditions, currentStepIndex });
  }

  analyse() {
    const canary = { currentStepAnalysisRunStatus: { name: 'web-2-1', status: 'Running' } };
    return this.report({ phase: 'Progressing', currentStepIndex: 1, canary });
  }

  async abort() {
    const why = 'Metric "success-rate" assessed Failed due to failed (1) > failureLimit (0)';
    const run = await this.admin.apply(t.object('argoproj.io/v1alpha1', 'AnalysisRun', 'web-2-1'));
    const measurements = [{ phase: 'Failed', value: '[0.62]' }];
    await this.admin.setStatus(run, { metricResults: [{ name: 'success-rate', phase: 'Failed', measurements }] });
    const message = `Rollout aborted update to revision 2: Step-based analysis phase error/failed: ${why}`;
    await this.report({
      ...{
        phase: 'Degraded',
        message: `RolloutAborted: ${message}`,
        abort: true,
        abortedAt: now(),
        currentStepIndex: 0,
      },
      canary: { currentStepAnalysisRunStatus: { name: 'web-2-1', status: 'Failed', message: why } },
      conditions: [{ type: 'Progressing', status: 'False', reason: 'RolloutAborted', message, lastUpdateTime: now() }],
    });
  }
}
