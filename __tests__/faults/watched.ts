import { afterAll } from '@jest/globals';
import { app, INVENTORY, type App } from '../e2e/app.js';
import * as t from '../support/index.js';
import { startProxy, type FaultProxy, type ProxiedRequest } from '../support/proxy.js';

export const LOCK = t.configMap(`${INVENTORY}.kapply-lock`);

const proxies: FaultProxy[] = [];
afterAll(() => Promise.all(proxies.map((proxy) => proxy.close())));

/** An app, and a proxy that a run goes through when it is given the inputs `through`. */
export async function watchedApp(defaults: t.Inputs = {}) {
  const [shop, proxy] = await Promise.all([app(defaults), startProxy(t.bed)]);
  proxies.push(proxy);
  return { shop, proxy, through: { kubeconfig: proxy.kubeconfig() } };
}

export const isLock = ({ path, body }: ProxiedRequest) => (path + body).includes(LOCK.metadata.name);

/** Taking and freeing the lock do not count. */
export const isWrite = (request: ProxiedRequest) => request.write && !isLock(request);

export const writesTo = (name: string) => (request: ProxiedRequest) =>
  request.write && request.path.split('?')[0].endsWith(`/${name}`);

/** A Deployment that is not ready until `letFinish`, so that a test decides how long a run lasts. */
export const HELD = t.deployment('held', { simulate: { manual: 'true' } });

export async function letFinish({ admin }: Pick<App, 'admin'>) {
  const [pod] = await t.eventually(async () => {
    const pods = await admin.list('v1', 'Pod');
    return pods.length > 0 && pods;
  });
  await admin.setStatus(t.pod(pod.metadata.name), {
    phase: 'Running',
    conditions: [{ type: 'Ready', status: 'True' }],
  });
}

export async function historyOf({ admin }: App) {
  return JSON.parse((await admin.get(t.configMap(INVENTORY))).metadata.annotations['kapply.dev/history']);
}

export const asRun = (id: number, more: NodeJS.ProcessEnv = {}) => ({ env: { GITHUB_RUN_ID: String(id), ...more } });
