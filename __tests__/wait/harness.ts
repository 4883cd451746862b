import { connect } from '../../src/cluster/connect.js';
import { loadHealthRules } from '../../src/health/assess.js';
import type { Event } from '../../src/model/events.js';
import { groupOf, Label } from '../../src/model/object.js';
import { Redactor } from '../../src/model/redactor.js';
import type { Settings } from '../../src/model/settings.js';
import type { WaitResult } from '../../src/wait/wait.js';
import { Waiter } from '../../src/wait/waiter.js';

export type Options = Partial<Pick<Settings, 'failureGrace' | 'podLogs' | 'healthChecks'>>;

/** A waiter on a real connection, driven as the applier drives it. */
export async function waiterFor(kubeconfig: string, namespace: string, options: Options = {}) {
  const { failureGrace = 1000, podLogs = 'auto', healthChecks = [] } = options;
  const [stopper, redactor, events] = [new AbortController(), new Redactor(), [] as Event[]];
  const { signal } = stopper;
  const host = { workspace: '/', env: {}, maskCredential: () => undefined };
  const cluster = await connect({ settings: { kubeconfig }, host, redactor, signal, warn: () => undefined });
  const assess = await loadHealthRules(healthChecks);
  const emit = (event: Event) => events.push(event);
  const waiter = new Waiter({ cluster, assess, settings: { failureGrace, podLogs }, redactor, signal, emit });

  const resourceOf = async ({ apiVersion, kind }: any) => (await cluster.discover()).find(groupOf(apiVersion), kind)!;
  const write = async (object: any) => {
    const resource = await resourceOf(object);
    const metadata = { ...object.metadata, namespace, labels: { [Label.inventory]: 'test' } };
    const before = await cluster.get(resource, metadata);
    await waiter.prepare(resource, { ...object, metadata });
    const { object: live } = await cluster.apply(resource, { ...object, metadata }, { force: true });
    waiter.progressed();
    return (timeout = 60_000) => waiter.ready(resource, live, { timeout, written: true, before });
  };
  return {
    cluster,
    waiter,
    events,
    stopper,
    resourceOf,
    write,
    deploy: async (object: any, timeout?: number): Promise<WaitResult> => (await write(object))(timeout),
    awaitUnchanged: async (live: any) =>
      waiter.ready(await resourceOf(live), live, { timeout: 60_000, written: false }),
    isWaiting: () => events.some(({ type }) => type === 'waiting'),
    close: () => {
      waiter.close();
      cluster.close();
    },
  };
}
