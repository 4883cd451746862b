import type { Address, Cluster, LogQuery, Query } from '../../cluster/api.js';
import { hasCode } from '../../kube/errors.js';
import { EVENTS, NODES, type Resource } from '../../kube/resources.js';
import { groupBy } from '../../model/collections.js';
import { textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';

export interface ClusterEvent {
  isWarning: boolean;
  reason: string;
  message: string;
  /** Such as `spec.containers{api}`. */
  fieldPath: string;
  /** When it last happened, by the cluster's clock. */
  time: number;
}

/** A verdict must not hang on its explanation. */
const PATIENCE_MS = 5000;
/** How long one answer serves everybody who asks the same. */
const SHARED_MS = 1000;
/** The server reads all of a namespace's events for any query, so past this many objects one list serves them all. */
const MOST_EVENT_QUERIES = 20;

function toEvent(event: KubeObject): ClusterEvent {
  const time =
    textAt(event, 'series', 'lastObservedTime') ?? textAt(event, 'lastTimestamp') ?? textAt(event, 'eventTime');
  return {
    isWarning: event.type === 'Warning',
    reason: textAt(event, 'reason') ?? '',
    message: (textAt(event, 'message') ?? '').trim(),
    fieldPath: textAt(event, 'involvedObject', 'fieldPath') ?? '',
    time: Date.parse(time ?? event.metadata.creationTimestamp ?? ''),
  };
}

/** Reads that only help to explain. None rejects: undefined means that the answer could not be had. */
export class Evidence {
  private readonly shared = new Map<string, Promise<unknown>>();
  private readonly eventQueries = new Map<string, number>();
  private readonly refused = new Set<string>();

  constructor(
    private readonly cluster: Cluster,
    private readonly signal: AbortSignal,
    private readonly warn: (message: string) => void,
  ) {}

  /** Warns once for each missing right. */
  noteRefusal(right: string): void {
    if (this.refused.has(right)) return;
    this.refused.add(right);
    this.warn(`Without the right to ${right}, kapply can say less about why an object is not ready.`);
  }

  /** Null when there is no such object. */
  get(resource: Resource, address: Address): Promise<KubeObject | null | undefined> {
    return this.share(`${resource.plural}/${address.namespace}/${address.name}`, () =>
      this.attempt(async (signal) => (await this.cluster.get(resource, address, { signal })) ?? null),
    );
  }

  list(resource: Resource, query: Query, right?: string): Promise<KubeObject[] | undefined> {
    return this.attempt(async (signal) => (await this.cluster.list(resource, { ...query, signal })).items, right);
  }

  nodes(): Promise<KubeObject[] | undefined> {
    return this.share('nodes', () => this.list(NODES, {}));
  }

  logs(pod: Address, query: LogQuery): Promise<string | undefined> {
    return this.attempt((signal) => this.cluster.logs(pod, { ...query, signal }), 'get pods/log');
  }

  /** Oldest first. */
  async eventsOf({ metadata }: KubeObject): Promise<ClusterEvent[] | undefined> {
    // Events about a cluster-wide object are kept in the default namespace.
    const { uid, namespace = 'default' } = metadata;
    const read = async (fieldSelector?: string): Promise<Map<unknown, KubeObject[]> | undefined> => {
      const events = await this.list(EVENTS, { namespace, fieldSelector }, metadata.namespace && 'list events');
      return events && groupBy(events, (event) => textAt(event, 'involvedObject', 'uid'));
    };
    const byObject = await this.share(`events/${uid}`, () =>
      this.countEventQuery(namespace) > MOST_EVENT_QUERIES
        ? this.share(`events-in/${namespace}`, read)
        : read(`involvedObject.uid=${uid}`),
    );
    return byObject && (byObject.get(uid) ?? []).map(toEvent).sort((a, b) => a.time - b.time);
  }

  private countEventQuery(namespace: string): number {
    const add = (step: number): number => {
      const count = (this.eventQueries.get(namespace) ?? 0) + step;
      this.eventQueries.set(namespace, count);
      return count;
    };
    setTimeout(() => add(-1), PATIENCE_MS).unref();
    return add(1);
  }

  private share<T>(key: string, read: () => Promise<T>): Promise<T> {
    const known = this.shared.get(key) as Promise<T> | undefined;
    if (known) return known;
    const answer = read().finally(() => setTimeout(() => this.shared.delete(key), SHARED_MS).unref());
    this.shared.set(key, answer);
    return answer;
  }

  private async attempt<T>(read: (signal: AbortSignal) => Promise<T>, right?: string): Promise<T | undefined> {
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), PATIENCE_MS);
    try {
      return await read(AbortSignal.any([this.signal, patience.signal]));
    } catch (error) {
      if (right && hasCode(error, 403)) this.noteRefusal(right);
      return undefined;
    } finally {
      clearTimeout(timer);
    }
  }
}
