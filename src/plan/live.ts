import { ApiError, type Cluster, type Resource } from '../cluster/api.js';
import { groupBy } from '../model/collections.js';
import { groupKindOf, idOf, keyOf } from '../model/identity.js';
import { Label } from '../model/marks.js';
import type { KubeObject } from '../model/object.js';
import type { Redactor } from '../model/redactor.js';
import type { Identified } from './change.js';

/** So many single reads take one round trip. A list makes the server sift through everyone's objects of the kind. */
const MOST_READ_SINGLY = 64;
const FEWEST_WORTH_A_LIST = 5;

export interface Wanted extends Identified {
  resource: Resource;
}

/** A refusal here is met again, and reported, by whoever needs the object. */
function leaveUnread(error: unknown): false {
  if (!(error instanceof ApiError) || error.code === 401) throw error;
  return false;
}

/** The objects that a plan has read. Each is read once, so that all of the plan sees the same state. */
export class LiveObjects {
  private readonly known = new Map<string, KubeObject | undefined>();
  private readonly listed = new Set<string>();

  constructor(
    private readonly cluster: Cluster,
    private readonly label: string,
    private readonly redactor: Redactor,
  ) {}

  isKnown(key: string): boolean {
    return this.known.has(key);
  }

  /** Reads in bulk. What a list of our objects lacks stays unknown: it may be absent, or someone else's. */
  async preload(wanted: Wanted[]): Promise<void> {
    const unread = wanted.filter(({ key }) => !this.known.has(key));
    const groups = groupBy(unread, ({ id }) => `${groupKindOf(id)}/${id.namespace}`);
    await Promise.all(
      [...groups].map(async ([name, group]) => {
        const worthAList = unread.length > MOST_READ_SINGLY && group.length >= FEWEST_WORTH_A_LIST;
        if (worthAList && !this.listed.has(name) && (await this.list(name, group[0]).catch(leaveUnread))) return;
        await Promise.all(group.map((one) => this.read(one).catch(leaveUnread)));
      }),
    );
  }

  async read(wanted: Wanted): Promise<KubeObject | undefined> {
    return this.known.has(wanted.key) ? this.known.get(wanted.key) : this.readAfresh(wanted);
  }

  async readAfresh({ id, key, resource }: Wanted): Promise<KubeObject | undefined> {
    const object = await this.cluster.get(resource, id);
    this.remember(key, object);
    return object;
  }

  forget(key: string): void {
    this.known.delete(key);
  }

  private async list(name: string, { id, resource }: Wanted): Promise<true> {
    this.listed.add(name);
    const labelSelector = `${Label.inventory}=${this.label}`;
    const { items } = await this.cluster.list(resource, { namespace: id.namespace, labelSelector });
    for (const item of items) this.remember(keyOf(idOf(item)), item);
    return true;
  }

  private remember(key: string, object: KubeObject | undefined): void {
    if (object) this.redactor.addSecret(object);
    this.known.set(key, object);
  }
}
