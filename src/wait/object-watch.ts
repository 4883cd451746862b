import type { Cluster, Query, WatchEvent } from '../cluster/api.js';
import { hasCode } from '../kube/errors.js';
import type { Resource } from '../kube/kinds.js';
import { Label, type KubeObject } from '../model/object.js';
import { listAndWatch } from './list-and-watch.js';

export interface ObjectHandler {
  /** The same state may come twice, and an older one after a newer. */
  onUpdate(object: KubeObject): void;
  /** No object has that name now. */
  onDelete(): void;
  onError(error: unknown): void;
}

const POLL_MS = 250;
const POLL_MS_PER_OBJECT = 20;
const LONGEST_POLL_MS = 3000;

/** Watches the inventory's objects of one kind in one namespace, or one object that lacks the inventory's label. */
class ObjectWatch {
  /** Resolves once no later change can be missed. */
  readonly started: Promise<void>;
  private readonly handlers = new Map<string, Set<ObjectHandler>>();
  /** Objects that are about to be written, with the last event of each. */
  private readonly expected = new Map<string, WatchEvent | undefined>();
  private readonly polls = new Map<string, NodeJS.Timeout>();
  private hasStarted = false;
  private mayList = true;

  constructor(
    private readonly cluster: Cluster,
    private readonly resource: Resource,
    private readonly query: Query & { namespace: string; signal: AbortSignal },
    private readonly anyName: string,
  ) {
    this.started = new Promise((start) => {
      const list = async (): Promise<string | undefined> => {
        const version = await this.currentVersion();
        // The first watch has nothing to catch up with. A later one may have missed anything.
        if (this.hasStarted) await this.resync();
        this.hasStarted = true;
        start();
        return version;
      };
      const watch = (resourceVersion: string): Promise<void> =>
        cluster.watch(resource, { ...query, resourceVersion }, (event) => this.onEvent(event));
      const pause = (): number => Math.min(POLL_MS + POLL_MS_PER_OBJECT * this.handlers.size, LONGEST_POLL_MS);
      void listAndWatch({ list, watch, pause }, query.signal);
      query.signal.addEventListener('abort', () => start(), { once: true });
    });
  }

  expect(name: string): void {
    this.expected.set(name, undefined);
  }

  /** Gives the function that unsubscribes. */
  subscribe(name: string, handler: ObjectHandler): () => void {
    const handlers = this.handlers.get(name) ?? new Set();
    this.handlers.set(name, handlers.add(handler));
    const last = this.expected.get(name);
    const wasExpected = this.expected.delete(name);
    void this.started.then(() => {
      if (last) handler.onUpdate(last.object);
      if (!wasExpected || last?.type === 'DELETED') void this.read(name);
    });
    return () => {
      handlers.delete(handler);
      if (handlers.size === 0) this.handlers.delete(name);
    };
  }

  /** A list by name reads one key, however many objects the namespace holds. */
  private async currentVersion(): Promise<string | undefined> {
    if (!this.mayList) return undefined;
    const { namespace, signal } = this.query;
    const query = { namespace, signal, fieldSelector: `metadata.name=${this.anyName}`, metadataOnly: true };
    try {
      return (await this.cluster.list(this.resource, query)).resourceVersion;
    } catch (error) {
      this.mayList = !hasCode(error, 403, 405);
      return undefined;
    }
  }

  private async resync(): Promise<void> {
    for (const [name, last] of this.expected) if (last?.type !== 'DELETED') this.expected.delete(name);
    await Promise.all([...this.handlers.keys()].map((name) => this.read(name)));
  }

  private onEvent(event: WatchEvent): void {
    const { name } = event.object.metadata;
    if (this.expected.has(name)) this.expected.set(name, event);
    for (const handler of this.handlers.get(name) ?? []) handler.onUpdate(event.object);
    // A watch also reports DELETED for an object that only lost the label, so a read must tell which it is.
    if (event.type === 'DELETED') void this.read(name);
  }

  private readSoon(name: string): void {
    clearTimeout(this.polls.get(name));
    this.polls.set(name, setTimeout(() => void this.read(name), POLL_MS).unref());
  }

  private async read(name: string): Promise<void> {
    const handlers = [...(this.handlers.get(name) ?? [])];
    if (handlers.length === 0) return;
    const { namespace, signal, labelSelector } = this.query;
    try {
      const object = await this.cluster.get(this.resource, { namespace, name }, { signal });
      // Someone took the label off, which hides the object from the watch.
      if (object && labelSelector && labelSelector !== inventorySelectorOf(object)) this.readSoon(name);
      for (const handler of handlers) {
        if (object) handler.onUpdate(object);
        else handler.onDelete();
      }
    } catch (error) {
      for (const handler of handlers) handler.onError(error);
      this.readSoon(name);
    }
  }
}

function inventorySelectorOf(object: KubeObject): string | undefined {
  const inventory = object.metadata.labels?.[Label.inventory];
  return inventory && `${Label.inventory}=${inventory}`;
}

export type WatchOf = (resource: Resource, object: KubeObject) => ObjectWatch;

/** One watch for each kind and namespace, started when it is first needed. */
export function sharedWatches(cluster: Cluster, signal: AbortSignal): WatchOf {
  const watches = new Map<string, ObjectWatch>();
  return (resource, object) => {
    const { name, namespace = '' } = object.metadata;
    const labelSelector = inventorySelectorOf(object);
    const fieldSelector = labelSelector ? undefined : `metadata.name=${name}`;
    const key = [resource.group, resource.version, resource.plural, namespace, labelSelector ?? name].join('/');
    const query = { namespace, labelSelector, fieldSelector, signal };
    const watch = watches.get(key) ?? new ObjectWatch(cluster, resource, query, name);
    watches.set(key, watch);
    return watch;
  };
}
