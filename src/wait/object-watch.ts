import type { Cluster, Query, WatchEvent } from '../cluster/api.js';
import { hasCode } from '../kube/errors.js';
import type { Resource } from '../kube/kinds.js';
import { sharedWhilePending } from '../model/collections.js';
import { Label, type KubeObject } from '../model/object.js';
import { listAndWatch } from './list-and-watch.js';

export interface ObjectHandler {
  /** The same state may come twice, and an older one after a newer. Gives whether this one was news. */
  onUpdate(object: KubeObject): boolean;
  /** No object has that name now. */
  onDelete(): void;
  onError(error: unknown): void;
}

const POLL_MS = 250;
const POLL_MS_PER_OBJECT = 20;
const LONGEST_POLL_MS = 3000;
/** A list also brings the objects that nobody waits for, so up to this many are read one by one. */
const MOST_SINGLE_READS = 10;

/** Watches the inventory's objects of one kind in one namespace, or one object that lacks the inventory's label. */
class ObjectWatch {
  /** Resolves once no later change can be missed. */
  readonly started: Promise<void>;
  /** Reads every awaited object afresh, and never rejects. Gives whether any had changed, or undefined for none. */
  readonly resync = sharedWhilePending(() => this.readAll());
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
        if (this.hasStarted) {
          for (const [name, last] of this.expected) if (last?.type !== 'DELETED') this.expected.delete(name);
          await this.readAll();
        }
        this.hasStarted = true;
        start();
        return version;
      };
      const watch = (resourceVersion: string, onEvent: () => void): Promise<void> =>
        cluster.watch(resource, { ...query, resourceVersion }, (event) => {
          onEvent();
          this.onEvent(event);
        });
      const pause = (): number => Math.min(POLL_MS + POLL_MS_PER_OBJECT * this.handlers.size, LONGEST_POLL_MS);
      void listAndWatch({ list, watch, resync: this.resync, pause }, query.signal);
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

  private async readAll(): Promise<boolean | undefined> {
    const names = [...this.handlers.keys()];
    if (names.length === 0) return undefined;
    const isListed = this.mayList && names.length > MOST_SINGLE_READS;
    const list = isListed ? await this.cluster.list(this.resource, this.query).catch(() => undefined) : undefined;
    const listed = new Map(list?.items.map((object) => [object.metadata.name, object]));
    // An object that the list lacks may only have lost the label.
    const news = names.map(async (name) => {
      const object = listed.get(name);
      return object ? this.deliver(object) : this.read(name);
    });
    return (await Promise.all(news)).includes(true);
  }

  private deliver(object: KubeObject, handlers = [...(this.handlers.get(object.metadata.name) ?? [])]): boolean {
    return handlers.map((handler) => handler.onUpdate(object)).includes(true);
  }

  private onEvent(event: WatchEvent): void {
    const { name } = event.object.metadata;
    if (this.expected.has(name)) this.expected.set(name, event);
    this.deliver(event.object);
    // A watch also reports DELETED for an object that only lost the label, so a read must tell which it is.
    if (event.type === 'DELETED') void this.read(name);
  }

  private readSoon(name: string): void {
    clearTimeout(this.polls.get(name));
    this.polls.set(name, setTimeout(() => void this.read(name), POLL_MS).unref());
  }

  /** Gives whether the answer was news. */
  private async read(name: string): Promise<boolean> {
    const handlers = [...(this.handlers.get(name) ?? [])];
    if (handlers.length === 0) return false;
    const { namespace, signal, labelSelector } = this.query;
    try {
      const object = await this.cluster.get(this.resource, { namespace, name }, { signal });
      // Someone took the label off, which hides the object from the watch.
      if (object && labelSelector && labelSelector !== inventorySelectorOf(object)) this.readSoon(name);
      if (object) return this.deliver(object, handlers);
      for (const handler of handlers) handler.onDelete();
      return true;
    } catch (error) {
      for (const handler of handlers) handler.onError(error);
      this.readSoon(name);
      return false;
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
