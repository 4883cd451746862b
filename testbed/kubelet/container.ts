import { randomBytes } from 'node:crypto';
import type { Client } from '../client.js';
import { environmentOf } from './configuration.js';
import { scriptOf, type Script } from './script.js';
import type { Container, ContainerStatus, Pod } from './types.js';

/** A real kubelet starts at ten seconds. */
const FIRST_BACK_OFF_MS = 1000;
const LONGEST_BACK_OFF_MS = 300_000;
/** How long a passing state, such as `ErrImagePull`, shows before the back-off does. */
const GLIMPSE_MS = 200;
const KILLED = 137;

export function now(): string {
  return new Date().toISOString().replace(/\.\d+/, '');
}

function backOff(attempt: number): number {
  return Math.min(FIRST_BACK_OFF_MS * 2 ** attempt, LONGEST_BACK_OFF_MS);
}

/** What a container needs of its pod. */
interface PodRuntime {
  client: Client;
  object: Pod;
  sleep(milliseconds: number): Promise<void>;
  forever(): Promise<void>;
  retry<T>(step: () => Promise<T>, onMissing: (message: string) => void): Promise<T>;
  report(): void;
  warn(reason: string, message: string, fieldPath?: string): void;
}

/** One container's life: pull, configure, run, and restart as its policy says. */
export class SimulatedContainer {
  readonly status: ContainerStatus;
  /** The output of the present run and of the one before it. */
  logs: { current?: string; previous?: string } = {};
  readonly isSidecar: boolean;
  private readonly script: Script;
  private readonly restartPolicy: string;
  private readonly fieldPath: string;

  constructor(
    private readonly pod: PodRuntime,
    private readonly spec: Container,
    readonly isInit: boolean,
  ) {
    const { restartPolicy = 'Always', initContainers } = pod.object.spec;
    this.isSidecar = isInit && spec.restartPolicy === 'Always';
    this.restartPolicy = spec.restartPolicy ?? (isInit && restartPolicy === 'Always' ? 'OnFailure' : restartPolicy);
    this.script = scriptOf(pod.object, spec, this.restartPolicy !== 'Always');
    this.fieldPath = `spec.${isInit ? 'initContainers' : 'containers'}{${spec.name}}`;
    const state = { waiting: { reason: initContainers ? 'PodInitializing' : 'ContainerCreating' } };
    const { name, image } = spec;
    this.status = { name, image, imageID: '', ready: false, started: false, restartCount: 0, state, lastState: {} };
  }

  /** Resolves with the last exit code, or with undefined once the container is running for good. */
  async run(): Promise<number | undefined> {
    await this.pull();
    const environment = await this.pod.retry(
      () => environmentOf(this.pod.client, this.pod.object, this.spec),
      (message) => this.fail('CreateContainerConfigError', message, 'Failed', `Error: ${message}`),
    );
    for (let restartCount = 0; ; restartCount++) {
      const exitCode = await this.runOnce(restartCount, environment);
      if (exitCode === undefined) return undefined;
      this.terminate(exitCode);
      if (this.restartPolicy === 'Never' || (this.restartPolicy === 'OnFailure' && exitCode === 0)) return exitCode;
      await this.pod.sleep(GLIMPSE_MS);
      this.update({ lastState: this.status.state });
      this.logs.previous = this.logs.current;
      // The first restart is immediate.
      if (restartCount > 0) await this.backOffRestart(backOff(restartCount - 1));
    }
  }

  terminate(exitCode: number): void {
    const { containerID, state } = this.status;
    if (!state.running) return;
    const reason = exitCode === 0 ? 'Completed' : this.script.outOfMemory ? 'OOMKilled' : 'Error';
    const terminated = { exitCode, reason, containerID, startedAt: state.running.startedAt, finishedAt: now() };
    this.update({ state: { terminated }, started: false, ready: this.isInit && !this.isSidecar && exitCode === 0 });
  }

  private async pull(): Promise<void> {
    const { image, imagePullPolicy } = this.spec;
    // Only the registry and the tag may hold capitals.
    const repository = image.replace(/^[^/]*[.:][^/]*\//, '').replace(/[:@].*/, '');
    if (/[A-Z]/.test(repository)) {
      const message = `Failed to apply default image tag "${image}": couldn't parse image name "${image}": invalid reference format: repository name (${repository}) must be lowercase`;
      this.fail('InvalidImageName', message, 'InspectFailed', message);
      this.warn('Failed', 'Error: InvalidImageName');
      await this.pod.forever();
    }
    if (!this.script.pullFails) return;
    if (imagePullPolicy === 'Never') {
      const message = `Container image "${image}" is not present with pull policy of Never`;
      this.fail('ErrImageNeverPull', message, 'ErrImageNeverPull', message);
      this.warn('Failed', 'Error: ErrImageNeverPull');
      await this.pod.forever();
    }
    const cause = `rpc error: code = NotFound desc = failed to pull and unpack image "${image}": failed to resolve reference "${image}": ${image}: not found`;
    for (let attempt = 0; ; attempt++) {
      this.fail('ErrImagePull', cause, 'Failed', `Failed to pull image "${image}": ${cause}`);
      this.warn('Failed', 'Error: ErrImagePull');
      await this.pod.sleep(GLIMPSE_MS);
      const message = `Back-off pulling image "${image}": ErrImagePull: ${cause}`;
      this.fail('ImagePullBackOff', message, 'Failed', 'Error: ImagePullBackOff');
      await this.pod.sleep(backOff(attempt));
    }
  }

  private async runOnce(restartCount: number, environment: Record<string, string>): Promise<number | undefined> {
    const { failingProbe, readyAfter, exitAfter, needs, log } = this.script;
    const lacking = needs !== undefined && !(await this.exists(needs));
    const exitCode = lacking ? 1 : this.script.exitCode;
    const output =
      log ?? (lacking ? `fatal: cannot reach ${needs}` : exitCode ? 'fatal: simulated failure' : 'started');
    this.logs.current = `${output.trimEnd().replace(/\$\((\w+)\)/g, (text, name: string) => environment[name] ?? text)}\n`;
    this.update({
      state: { running: { startedAt: now() } },
      started: failingProbe !== 'startup',
      restartCount,
      containerID: `testbed://${randomBytes(32).toString('hex')}`,
      imageID: this.spec.image,
    });
    if (exitCode !== undefined && exitAfter === 0) return exitCode;

    if (failingProbe) {
      const probe = failingProbe.replace(/^./, (letter) => letter.toUpperCase());
      this.warn('Unhealthy', `${probe} probe failed: HTTP probe failed with statuscode: 503`);
    }
    if (readyAfter > 0) await this.pod.sleep(readyAfter);
    const passes = failingProbe === undefined || (failingProbe === 'liveness' && !this.spec.readinessProbe);
    this.update({ ready: passes && (!this.isInit || this.isSidecar) });
    const killed = failingProbe === 'liveness' || failingProbe === 'startup';
    if (exitCode === undefined && !killed) return undefined;
    await this.pod.sleep(exitAfter || GLIMPSE_MS);
    return killed ? KILLED : exitCode;
  }

  private async backOffRestart(delay: number): Promise<void> {
    const { name, namespace, uid } = this.pod.object.metadata;
    const pod = `${name}_${namespace}(${uid})`;
    this.fail(
      'CrashLoopBackOff',
      `back-off ${delay / 1000}s restarting failed container=${this.spec.name} pod=${pod}`,
      'BackOff',
      `Back-off restarting failed container ${this.spec.name} in pod ${pod}`,
    );
    await this.pod.sleep(delay);
  }

  private async exists(selector: string): Promise<boolean> {
    const [kind = '', name] = selector.split('/');
    const metadata = { name, namespace: this.pod.object.metadata.namespace };
    return (await this.pod.client.get({ apiVersion: 'v1', kind, metadata })) !== undefined;
  }

  private fail(reason: string, message: string, eventReason: string, eventMessage: string): void {
    this.warn(eventReason, eventMessage);
    this.update({ state: { waiting: { reason, message } } });
  }

  private warn(reason: string, message: string): void {
    this.pod.warn(reason, message, this.fieldPath);
  }

  private update(fields: Partial<ContainerStatus>): void {
    Object.assign(this.status, fields);
    this.pod.report();
  }
}
