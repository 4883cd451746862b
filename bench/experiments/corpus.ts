import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { namespace } from '../../__tests__/support/objects.js';
import { UserError } from '../../src/model/errors.js';
import { eventually } from '../../testbed/eventually.js';
import { withLab, type Lab } from '../lab.js';
import { compare, JobFailed, measure, runJob, type Summary } from '../measure.js';
import type { Options, Route } from '../options.js';
import { printComparisons, type Comparison } from '../tables.js';
import { TOOLS, type Task } from '../tools.js';

/** The folders of a corpus that are timed: the namespace that each assumes, and the target for an unchanged deploy. */
const PROJECTS = [
  { name: 'kube-prometheus', assumes: 'default', target: 3 },
  { name: 'argo-cd', assumes: 'argocd', target: 3 },
  { name: 'online-boutique', assumes: 'default' },
];

type Project = (typeof PROJECTS)[number];
type Tool = 'kapply' | 'kubectl';

/** The results by label. */
async function timeProject(
  lab: Lab,
  options: Options,
  project: Project,
  tool: Tool,
): Promise<Map<string, Summary | 'fails'>> {
  const { deploy, preview } = TOOLS[tool];
  const task = (route: Route, expected: Task['expected']): Task => ({
    folder: resolve(options.corpus ?? ''),
    kubeconfig: lab.kubeconfig(route, project.assumes),
    inputs: { manifests: project.name, wait: 'false' },
    expected,
  });
  await lab.admin.apply(namespace(project.assumes));
  const results = new Map<string, Summary | 'fails'>();
  const [firstRoute = '30ms'] = options.routes;
  const first = `first deploy, ${firstRoute}`;
  try {
    results.set(first, { ...(await measure(lab, deploy(task(firstRoute, { skipped: 0, unchanged: 0 })))), runs: 1 });
  } catch (error) {
    // kubectl cannot apply a CRD and its objects at once, but gets there when run again.
    if (tool !== 'kubectl' || !(error instanceof JobFailed)) throw error;
    results.set(first, 'fails');
    await eventually(() => runJob(lab, deploy(task('direct', {}))), 120_000);
  }
  for (const route of options.routes) {
    const noChange = task(route, { created: 0, updated: 0, replaced: 0, deleted: 0, skipped: 0 });
    const times = await compare(options, {
      unchanged: () => measure(lab, deploy(noChange)),
      preview: () => measure(lab, preview(noChange)),
    });
    for (const [name, summary] of Object.entries(times)) results.set(`${name}, ${route}`, summary);
  }
  return results;
}

/** Each tool gets a new API server for each project, with no controllers: these never become ready on a simulated node. */
export async function corpus(options: Options): Promise<void> {
  const projects = PROJECTS.filter(({ name }) => existsSync(resolve(options.corpus ?? '', name)));
  if (projects.length === 0)
    throw new UserError(`${options.corpus} holds none of ${PROJECTS.map(({ name }) => name).join(', ')}.`);
  const tools = options.tools.filter((tool) => tool !== 'helm');
  for (const project of projects) {
    const comparisons = new Map<string, Comparison>();
    for (const tool of tools) {
      for (const [label, result] of await withLab((lab) => timeProject(lab, options, project, tool), {
        apiOnly: true,
      })) {
        const results = { ...comparisons.get(label)?.results, [tool]: result };
        comparisons.set(label, { label, results, target: label === 'unchanged, 30ms' ? project.target : undefined });
      }
    }
    printComparisons(`${project.name}, with no controllers and \`wait: false\``, tools, [...comparisons.values()]);
  }
}
