import { deployment } from '../../__tests__/support/objects.js';
import { workspace } from '../../__tests__/support/workspace.js';
import { numberAt } from '../../src/model/json.js';
import type { Lab } from '../lab.js';
import { compare, measure, type Job } from '../measure.js';
import type { Options } from '../options.js';
import { atMost, printFigures } from '../tables.js';
import { action, type Task } from '../tools.js';

const GRACE_SECONDS = 3;

function rollOut(lab: Lab, namespace: string, workload: unknown, task: Pick<Task, 'expected' | 'inputs'>): Job {
  const folder = workspace({ 'templates/web.yaml': [workload] }).path;
  return action('apply', { ...task, folder, kubeconfig: lab.kubeconfig('30ms', namespace) });
}

/** From the moment at which a watch of our own, with no delay, sees the Deployment available. */
export async function readiness(lab: Lab, options: Options): Promise<void> {
  const { latency } = await compare(options, {
    async latency() {
      const namespace = await lab.newNamespace();
      const watching = new AbortController();
      let readyAt: number | undefined;
      const note = (object: unknown): void => {
        if (numberAt(object, 'status', 'availableReplicas')) readyAt ??= performance.now();
      };
      void lab.admin.follow(`/apis/apps/v1/namespaces/${namespace}/deployments`, note, watching.signal);
      const job = rollOut(lab, namespace, deployment('web', { simulate: { 'ready-after': '1s' } }), {
        expected: { created: 1 },
      });
      const { endedAt } = await measure(lab, job).finally(() => watching.abort());
      if (readyAt === undefined) throw new Error('kapply reported success before the Deployment was available.');
      return { seconds: (endedAt - readyAt) / 1000 };
    },
  });
  printFigures('Readiness, 30 ms round trip', [
    atMost('from the last object being ready to the exit', latency.seconds, 0.3),
  ]);
}

export async function hopeless(lab: Lab, options: Options): Promise<void> {
  const task = { expected: { failed: 1 }, inputs: { 'failure-grace': `${GRACE_SECONDS}s` } };
  const { run } = await compare(options, {
    run: async () =>
      measure(lab, rollOut(lab, await lab.newNamespace(), deployment('web', { image: 'app:missing' }), task)),
  });
  printFigures('An image that cannot be pulled, 30 ms round trip', [
    atMost(`the whole run, beyond a grace of ${GRACE_SECONDS} s`, run.seconds - GRACE_SECONDS, 2),
  ]);
}
