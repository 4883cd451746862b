import type { Cluster, WatchEvent } from '../cluster/api.js';
import { hasCode } from '../kube/errors.js';
import type { Resource } from '../kube/resources.js';
import { Label } from '../model/annotations.js';
import type { KubeObject } from '../model/object.js';
import { stayCurrent } from './stay-current.js';

export interface Follower {
  /** The same state may come twice, and an older one after a newer. */
  see(object: KubeObject): void;
  /** No object has that name now. */
  vanish(): void;
  cannotRead(error: unknown): void;
}

const POLL_MS = 250;
const POLL_MS_PER_OBJECT = 20;
const LONGEST_POLL_MS = 3000;

/** Versions of one resource count upwards. Where they are no numbers, nothing is older. */
export function isOlder(a: KubeObject, b: KubeObject): boolean {
  return Number(a.metadata.resourceVersion) < Number(b.metadata.resourceVersion);
}

/** The changes to our objects of one kind in one namespace, or to one object that lacks the label. */
class ObjectFeed {
  /** Resolves once no later change can be missed. */
  readonly started: Promise<void>;
  private readonly followers = new Map<string, Set<Follower>>();
  /** Objects that are about to be written, with what was last heard of each. */
  private readonly expected = new Map<string, WatchEvent | undefined>();
  /** Objects to read again soon: the last read failed, or the label was taken off and the watch is blind to them. */
  private readonly strays = new Set<string>();
  private hasStarted = false;
  private mayList = true;

  constructor(
    private readonly cluster: Cluster,
    private readonly resource: Resource,
    private readonly query: { namespace: string; labelSelector?: string; fieldSelector?: string; signal: AbortSignal },
    private readonly anyName: string,
  ) {
    this.started = new Promise((start) => {
      const source = {
        read: () => this.read(start),
        watch: (resourceVersion: string) => this.watch(resourceVersion),
        pause: () => Math.min(POLL_MS + POLL_MS_PER_OBJECT * this.followers.size, LONGEST_POLL_MS),
      };
      void stayCurrent(source, query.signal);
      query.signal.addEventListener('abort', () => start(), { once: true });
    });
  }

  expect(name: string): void {
    this.expected.set(name, undefined);
  }

  /** Gives the function that ends it. */
  follow(live: KubeObject, follower: Follower): () => void {
    const { name } = live.metadata;
    const followers = this.followers.get(name) ?? new Set();
    this.followers.set(name, followers.add(follower));
    const heard = this.expected.get(name);
    const wasExpected = this.expected.delete(name);
    void this.started.then(() => {
      if (heard) follower.see(heard.object);
      if (!wasExpected || heard?.type === 'DELETED') void this.refresh(name);
    });
    return () => {
      followers.delete(follower);
      if (followers.size === 0) this.followers.delete(name);
    };
  }

  refreshStrays(): void {
    for (const name of [...this.strays]) {
      this.strays.delete(name);
      void this.refresh(name);
    }
  }

  private async read(start: () => void): Promise<string | undefined> {
    const version = await this.currentVersion();
    // The first watch has nothing to catch up with. A later one may have missed anything.
    const isFirst = !this.hasStarted;
    this.hasStarted = true;
    start();
    if (isFirst) return version;
    for (const [name, heard] of this.expected) if (heard?.type !== 'DELETED') this.expected.delete(name);
    await Promise.all([...this.followers.keys()].map((name) => this.refresh(name)));
    return version;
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

  private watch(resourceVersion: string): Promise<void> {
    return this.cluster.watch(this.resource, { ...this.query, resourceVersion }, (event) => {
      const { name } = event.object.metadata;
      if (this.expected.has(name)) this.expected.set(name, event);
      this.report(event);
    });
  }

  private report({ type, object }: WatchEvent): void {
    const { name } = object.metadata;
    for (const follower of this.followers.get(name) ?? []) follower.see(object);
    // An object that loses the label leaves the watch in the same way.
    if (type === 'DELETED') void this.refresh(name);
  }

  private async refresh(name: string): Promise<void> {
    const followers = [...(this.followers.get(name) ?? [])];
    if (followers.length === 0) return;
    const { namespace, signal, labelSelector } = this.query;
    try {
      const object = await this.cluster.get(this.resource, { namespace, name }, { signal });
      if (object && labelSelector && labelSelector !== selectorFor(object)) this.strays.add(name);
      for (const follower of followers) {
        if (object) follower.see(object);
        else follower.vanish();
      }
    } catch (error) {
      for (const follower of followers) follower.cannotRead(error);
      this.strays.add(name);
    }
  }
}

function selectorFor(object: KubeObject): string | undefined {
  const inventory = object.metadata.labels?.[Label.inventory];
  return inventory && `${Label.inventory}=${inventory}`;
}

/** One feed for each kind and namespace, started when it is first needed. */
export class ObjectFeeds {
  private readonly feeds = new Map<string, ObjectFeed>();

  constructor(
    private readonly cluster: Cluster,
    private readonly signal: AbortSignal,
  ) {}

  feedOf(resource: Resource, object: KubeObject): ObjectFeed {
    const { name, namespace = '' } = object.metadata;
    const labelSelector = selectorFor(object);
    const fieldSelector = labelSelector ? undefined : `metadata.name=${name}`;
    const key = [resource.group, resource.version, resource.plural, namespace, labelSelector ?? name].join('/');
    const query = { namespace, labelSelector, fieldSelector, signal: this.signal };
    const feed = this.feeds.get(key) ?? new ObjectFeed(this.cluster, resource, query, name);
    this.feeds.set(key, feed);
    return feed;
  }

  /** Reads the objects of which no watch will tell. */
  refreshStrays(): void {
    for (const feed of this.feeds.values()) feed.refreshStrays();
  }
}
