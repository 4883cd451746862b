import type { Address, Cluster } from '../../cluster/api.js';
import { builtInHealth } from '../../health/assess.js';
import type { Assessment } from '../../health/diagnosis/causes.js';
import type { ClusterEvent, Evidence } from '../../health/diagnosis/evidence.js';
import { failed, progressing, ready, sentence, type Health } from '../../health/health.js';
import { minimumAvailabilityOf } from '../../health/kinds/availability.js';
import { culpritAmong, heldUpBy, withoutEndedPods } from '../../health/owned/owned-health.js';
import { changesTemplate, targetOf } from '../../health/progressive/controllers.js';
import { canaryHealth, isInitialized, phaseOf } from '../../health/progressive/flagger-canary.js';
import { compareConfigs, compareTemplates, PRIMARY, type Likeness } from '../../health/progressive/flagger-primary.js';
import { flaggerVerdict, isServing, trackCanary, UNNOTICED } from '../../health/progressive/flagger-verdict.js';
import type { CanaryHistory, Release } from '../../health/progressive/flagger-verdict.js';
import { readRolloutFailures } from '../../health/rollout-pods.js';
import { writtenAt } from '../../health/status.js';
import { ignoring } from '../../kube/errors.js';
import { CONFIG_MAPS, DAEMON_SETS, DEPLOYMENTS, SECRETS, type Resource } from '../../kube/kinds.js';
import { recordAt } from '../../model/json.js';
import { appliedAt, idOf, keyOf, type KubeObject } from '../../model/object.js';
import { changedAt, type WaitStart } from '../freshness.js';
import { NEEDS_MORE_TIME, type Dependents, type Findings, type Verdict } from './dependents.js';

interface Clients {
  cluster: Cluster;
  evidence: Evidence;
  /** The keys of the objects that this run has written. */
  written: { has(key: string): boolean };
}

interface Config {
  likeness: Likeness;
  isWritten: boolean;
  changedAt: number;
}

const WORKLOADS = new Map<string, Resource>([DEPLOYMENTS, DAEMON_SETS].map((each) => [each.kind, each]));
const NO_RELEASE: Release = {
  template: 'unknown',
  configs: 'unknown',
  changedInRun: 'no',
  changedAt: 0,
  primaryChangedAt: 0,
};

const MOST_EVENTS = 6;
const RETRY_HINT =
  'Flagger starts a release only after a change. Deploy a fix, or change an annotation of the pod template.';

/** All of Flagger's events have one reason, so only their words tell them apart. */
function warningsOfLastRelease(events: ClusterEvent[]): string[] {
  const start = events.findLast(({ message }) => message.startsWith('New revision detected'))?.time ?? 0;
  return events.filter(({ isWarning, time }) => isWarning && time >= start).map(({ message }) => message);
}

/** What Flagger is releasing under one Canary. `change` is about the Canary, or about its target. */
export class FlaggerRelease implements Dependents {
  readonly exist = true;
  private history: CanaryHistory;
  private release?: Release;
  private isTargetMissing = false;
  /** From then on, autoscaling or a lost node is no failure. */
  private wasReady = false;
  private target?: Assessment;
  private primary?: Assessment;

  constructor(
    private readonly clients: Clients,
    private readonly change: WaitStart,
    canary: KubeObject,
  ) {
    this.history = { startedAt: change.startedAt, first: canary, sawAnalysis: false, sawOtherPhase: false };
  }

  async read(canary: KubeObject): Promise<void> {
    const id = targetOf(canary);
    const resource = id && WORKLOADS.get(id.kind);
    // Flagger also releases Services, where its phase is all there is to go by.
    if (!resource) return void (this.release = NO_RELEASE);
    const [target, primary, configs] = await Promise.all([
      this.get(resource, id),
      this.get(resource, { ...id, name: id.name + PRIMARY }),
      this.readConfigs(canary),
    ]);
    [this.target, this.primary] = await Promise.all([this.assess(target), this.assess(primary)]);
    this.isTargetMissing = target === null;
    const release = target ? this.releaseOf(canary, target, primary ?? undefined, configs) : NO_RELEASE;
    if (!this.release) this.history.isRollback = release.changedInRun === 'yes' && isServing(release);
    this.release = release;
  }

  verdict(canary: KubeObject, _own: Health, now: number): Verdict {
    this.history = trackCanary(this.history, canary);
    if (!this.release) return { health: progressing('Its target could not be read yet.') };
    // It may be one that this deploy is still to create.
    if (this.isTargetMissing) return { health: failed('Its target does not exist.') };
    const health = flaggerVerdict(canary, this.release, this.history, now);
    // The target has pods of this version once Flagger has started, and the primary once the analysis is over.
    const isAnalysing = health.state === 'progressing' && phaseOf(canary) === 'Progressing';
    const workloads = health === UNNOTICED ? [] : [this.target, isAnalysing ? undefined : this.primary];
    const unready = workloads.flatMap((one) => (one && one.health.state !== 'ready' ? one : []));
    const { culprit } = culpritAmong(unready, now);
    this.wasReady ||= health.state === 'ready' && !culprit;
    // With `skipAnalysis`, the phase is Succeeded as soon as the primary has been changed.
    const wouldPass = health.state === 'ready' || health.state === 'unknown';
    return { health: wouldPass && culprit ? heldUpBy(culprit) : health, culprit };
  }

  async findings(canary: KubeObject, health: Health): Promise<Findings> {
    const warnings = warningsOfLastRelease((await this.clients.evidence.eventsOf(canary)) ?? []);
    const events = [...new Set(warnings)]
      .slice(-MOST_EVENTS)
      .map((message) => `Canary/${canary.metadata.name}: ${message}`);
    const check = warnings.findLast((message) => !/^(Rolling back|Canary failed)/.test(message));
    const end = warnings.findLast((message) => message.startsWith('Rolling back'));
    const cause = [check, end].flatMap((message) => (message ? sentence(message) : [])).join(' ');
    if (health.final) return { cause, events, hints: [RETRY_HINT] };
    const isSlow =
      (isInitialized(canary) && canaryHealth(canary).state === 'progressing') || health.message === UNNOTICED.message;
    return {
      cause: health.message === UNNOTICED.message ? undefined : cause,
      events,
      advice: isSlow ? NEEDS_MORE_TIME : undefined,
    };
  }

  private releaseOf(
    canary: KubeObject,
    target: KubeObject,
    primary: KubeObject | undefined,
    configs: Config[],
  ): Release {
    const { live, before } = this.change;
    const isOurChange = live.metadata.uid === target.metadata.uid;
    // A target that comes together with its Canary is what Flagger initializes the primary from.
    const isRecreated = this.change.written && !before && !this.clients.written.has(keyOf(idOf(canary)));
    const isNewTemplate = isOurChange && (changesTemplate(this.change) || isRecreated);
    const written = configs.filter(({ isWritten }) => isWritten).map(({ likeness }) => likeness);
    const likenesses = configs.map(({ likeness }) => likeness);
    return {
      template: compareTemplates(target, primary),
      configs: (['other', 'unknown'] as const).find((likeness) => likenesses.includes(likeness)) ?? 'same',
      changedInRun: isNewTemplate || written.includes('other') ? 'yes' : written.includes('unknown') ? 'maybe' : 'no',
      changedAt: Math.max(appliedAt((isOurChange && before) || target), ...configs.map((one) => one.changedAt)),
      primaryChangedAt: primary ? writtenAt(primary) : 0,
    };
  }

  /** The keys are such as `configmap/settings`: https://github.com/fluxcd/flagger/blob/15bd6ad/pkg/canary/config_tracker.go */
  private readConfigs({ metadata: { namespace = '' }, status }: KubeObject): Promise<Config[]> {
    const read = async (key: string): Promise<Config> => {
      const [type, name = ''] = key.split('/');
      const resource: Resource = type === 'secret' ? SECRETS : CONFIG_MAPS;
      const [config, copy] = await Promise.all(
        [name, name + PRIMARY].map(async (each) => (await this.get(resource, { namespace, name: each })) ?? undefined),
      );
      const isWritten = this.clients.written.has(keyOf({ ...resource, namespace, name }));
      // One that this user may not read is not of this deploy.
      const likeness = config ? compareConfigs(config, copy) : 'same';
      return { likeness, isWritten, changedAt: config && likeness !== 'same' ? changedAt(config) : 0 };
    };
    return Promise.all(Object.keys(recordAt(status, 'trackedConfigs')).map(read));
  }

  /** Null when there is no such object, and undefined without permission. */
  private get(resource: Resource, address: Address): Promise<KubeObject | null | undefined> {
    return this.clients.cluster.get(resource, address).then((object) => object ?? null, ignoring(403));
  }

  private async assess(workload: KubeObject | null | undefined): Promise<Assessment | undefined> {
    if (!workload) return undefined;
    const health = (this.wasReady ? minimumAvailabilityOf(workload) : undefined) ?? builtInHealth(workload) ?? ready();
    const podFailures = health.state === 'ready' ? [] : await readRolloutFailures(this.clients.evidence, workload);
    return withoutEndedPods({ object: workload, health, podFailures });
  }
}
