// Spoils request N of a small deploy, change, prune and destroy, then checks what one clean run makes of the remains.
// FAULT_SCHEDULES sets how many schedules run, and FAULT_SEED their order. Runs are in this process, which is cheaper.
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { runCommand } from '../../src/run-command.js';
import { actionHost } from '../../src/hosts/hosts.js';
import { ResultFold } from '../../src/model/result.js';
import { readActionInputs } from '../../src/options/action-inputs.js';
import { app, INVENTORY, OWNER, type App } from '../e2e/app.js';
import * as t from '../support/index.js';
import { startProxy, type Fault, type FaultProxy } from '../support/proxy.js';

const COUNT = Number(process.env.FAULT_SCHEDULES ?? 32);
const SEED = Number(process.env.FAULT_SEED ?? 1);
/** Starts at a later schedule: to repeat one, or to share a long series between processes. */
const FROM = Number(process.env.FAULT_FROM ?? 0);
const LANES = 8;

const stable = t.configMap('stable');
const settings = (key: string) => t.configMap('settings', { key });
const worker = (name: string, image: string) => t.deployment(name, { image, replicas: 0 });
const FIRST = [stable, settings('1'), t.secret('login'), worker('web', 'app:1')];
const OTHER = [stable, settings('3'), t.configMap('other')];
const BYSTANDERS = [t.configMap('unowned'), t.annotated(t.secret('theirs'), { [OWNER]: 'another' })];
const LOCK = t.configMap(`${INVENTORY}.kapply-lock`);

/** What is deployed, with undefined for nothing at all. */
type State = typeof FIRST | undefined;

const STEPS: Record<string, { from: State; to: State }> = {
  deploy: { from: undefined, to: FIRST },
  change: {
    from: FIRST,
    to: [stable, settings('2'), t.secret('login'), worker('web', 'app:2'), worker('mail', 'app:2')],
  },
  prune: { from: FIRST, to: [stable, t.configMap('extra')] },
  destroy: { from: FIRST, to: undefined },
};

/** A kill falls before the server sees the request, or after it has acted on it. */
const FAULTS = ['kill', 'kill after', 'cut', 'lose-reply', 409, 410, 429, 503] as const;
const SURVIVED = ['cut', 'lose-reply', 429, 503];
/** Turns away, at once and for good, whatever a killed run still says. */
const DEAD: Fault = { status: 400, message: 'This run is dead.' };

interface Schedule {
  step: string;
  fault: (typeof FAULTS)[number];
  at: number;
  then: 'same' | 'other';
}

let lastRunId = 0;

async function run(shop: App, state: State, kubeconfig = shop.kubeconfig) {
  if (state) shop.workspace.write({ 'deploy/app.yaml': state });
  const env = {
    GITHUB_WORKSPACE: shop.workspace.path,
    GITHUB_REPOSITORY: 'example/shop',
    GITHUB_RUN_ID: String(++lastRunId),
    INPUT_COMMAND: state ? 'apply' : 'destroy',
    INPUT_MANIFESTS: 'deploy',
    INPUT_INVENTORY: INVENTORY,
    INPUT_NAMESPACE: shop.namespace,
    INPUT_KUBECONFIG: kubeconfig,
  };
  const reading = readActionInputs(env);
  if (reading.error !== undefined) throw new Error(reading.error);
  const fold = new ResultFold(reading.settings.command);
  const host = actionHost(env, () => {});
  await runCommand(reading.settings, host, (event) => fold.add(event), new AbortController().signal);
  const { result, error, objects } = fold.result;
  return [result, error?.message, ...objects.map(({ status, message }) => status === 'failed' && message)]
    .filter(Boolean)
    .join(': ');
}

const nameOf = ({ kind, metadata }) => `${kind}/${metadata.name}`;
const contentOf = (one) => `${nameOf(one)} ${one.data?.key ?? one.spec?.template.spec.containers[0].image ?? ''}`;

/** All that is in the namespace, but for what Kubernetes puts there. */
async function look({ admin }: App) {
  const kinds = [t.configMap(''), t.secret(''), t.deployment('')];
  const lists = kinds.map(async ({ apiVersion, kind }) =>
    (await admin.list(apiVersion, kind)).map((one) => ({ ...one, kind })),
  );
  return (await Promise.all(lists)).flat().filter(({ metadata }) => metadata.name !== 'kube-root-ca.crt');
}

async function runWithFault(shop: App, proxy: FaultProxy, { step, fault, at }: Schedule) {
  let dead = false;
  const forwarded: typeof proxy.requests = [];
  proxy.requests.length = 0;
  proxy.intercept = (request) => {
    const isDue = request.index === at;
    if (isDue && fault === 'kill') dead = true;
    if (dead) return DEAD;
    if (isDue && typeof fault === 'number') return { status: fault };
    if (isDue && fault === 'cut') return fault;
    if (request.write) forwarded.push(request);
    if (isDue && fault === 'kill after') dead = true;
    return isDue && fault === 'lose-reply' ? fault : undefined;
  };
  const ending = await run(shop, STEPS[step].to, proxy.kubeconfig());
  await t.eventually(() => forwarded.every(({ reply }) => reply));
  return { ending, spoiled: proxy.requests.at(at) };
}

/** Gives whether the run got as far as request N. */
async function follow(shop: App, proxy: FaultProxy, schedule: Schedule) {
  const { from, to } = STEPS[schedule.step];
  expect(await run(shop, from)).toBe('succeeded');
  const before = await look(shop);

  const { ending, spoiled } = await runWithFault(shop, proxy, schedule);
  expect(ending).not.toMatch(/fault of its own/);
  if (SURVIVED.includes(schedule.fault)) expect(ending).toBe('succeeded');
  const remains = await look(shop);
  const owned = remains.filter(({ metadata }) => metadata.annotations?.[OWNER] === `${shop.namespace}_${INVENTORY}`);
  expect((await shop.listed()) ?? []).toEqual(expect.arrayContaining(owned.map(nameOf)));
  if (remains.some((one) => nameOf(one) === nameOf(LOCK))) {
    const couldNotFree = schedule.fault === 410 && spoiled?.path.includes(LOCK.metadata.name);
    expect(String(schedule.fault).startsWith('kill') || couldNotFree).toBe(true);
    // In place of 20 s of waiting: the takeover has a test of its own.
    await shop.admin.delete(LOCK);
  }

  const wanted = schedule.then === 'same' ? to : OTHER;
  expect(await run(shop, wanted)).toBe('succeeded');
  const after = await look(shop);
  const expected = [...BYSTANDERS, ...(wanted ? [...wanted, t.configMap(INVENTORY, {})] : [])];
  expect(after.map(contentOf).sort()).toEqual(expected.map(contentOf).sort());
  expect(await shop.listed()).toEqual(wanted?.map(nameOf).sort());
  const meantToStay = (one) =>
    [to, wanted].every((state) => [...BYSTANDERS, ...(state ?? [])].map(nameOf).includes(nameOf(one)));
  const uids = (objects) => objects.map(({ metadata }) => metadata.uid);
  expect(uids(after)).toEqual(expect.arrayContaining(uids(before.filter(meantToStay))));
  return spoiled !== undefined;
}

async function withLane<T>(work: (shop: App, proxy: FaultProxy) => Promise<T>) {
  const [shop, proxy] = await Promise.all([app(), startProxy(t.bed)]);
  await Promise.all(BYSTANDERS.map((one) => shop.admin.create(one)));
  return work(shop, proxy).finally(() => proxy.close());
}

/** Every fault at every request of every step, shuffled; then all of them again, followed by the other manifests. */
function schedulesFor(requests: Record<string, number>): Schedule[] {
  const grid = Object.entries(requests).flatMap(([step, count]) =>
    FAULTS.flatMap((fault) => Array.from({ length: count }, (_, at) => ({ step, fault, at }))),
  );
  const [shuffled] = fc.sample(fc.shuffledSubarray(grid, { minLength: grid.length }), { seed: SEED, numRuns: 1 });
  return Array.from({ length: COUNT }, (_, index) => {
    const [round, place] = [Math.floor((FROM + index) / grid.length), (FROM + index) % grid.length];
    return { ...shuffled[place], then: (round + place) % 2 ? 'other' : 'same' };
  });
}

test(
  'after a fault at any request, one clean run leaves the manifests, no orphan, and nothing wrongly deleted',
  async () => {
    const counts = Object.entries(STEPS).map(([step, { from, to }]) =>
      withLane(async (shop, proxy) => {
        expect([await run(shop, from), await run(shop, to, proxy.kubeconfig())]).toEqual(['succeeded', 'succeeded']);
        return [step, proxy.requests.length] as const;
      }),
    );
    const requests = Object.fromEntries(await Promise.all(counts));
    const queue = schedulesFor(requests);
    const failures: string[] = [];
    let struck = 0;
    const lane = async (shop: App, proxy: FaultProxy) => {
      for (let schedule; failures.length === 0 && (schedule = queue.shift());) {
        await follow(shop, proxy, schedule).then(
          (reached) => (struck += Number(reached)),
          (error) => failures.push(`${JSON.stringify(schedule)}: ${error.stack}`),
        );
      }
    };
    await Promise.all(Array.from({ length: LANES }, () => withLane(lane)));
    if (process.env.FAULT_SCHEDULES) console.log({ requests, schedules: COUNT - queue.length, struck });
    expect(failures).toEqual([]);
    expect(struck).toBeGreaterThan(COUNT / 2);
  },
  120_000 + COUNT * 2000,
);
