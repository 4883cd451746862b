import type { Cluster } from '../cluster/api.js';
import { ApiError } from '../kube/errors.js';
import { scopeOf } from '../kube/kinds.js';
import type { Resource } from '../kube/resources.js';
import { Label } from '../model/annotations.js';
import { groupBy } from '../model/collections.js';
import { idOf, keyOf } from '../model/identity.js';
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
  private readonly lists = new Map<string, Map<string, KubeObject>>();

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
    const groups = groupBy(unread, ({ id, resource }) => `${scopeOf(id)}/${resource.version}`);
    await Promise.all(
      [...groups].map(async ([name, group]) => {
        const worthAList = unread.length > MOST_READ_SINGLY && group.length >= FEWEST_WORTH_A_LIST;
        if ((worthAList || this.lists.has(name)) && (await this.list(name, group).catch(leaveUnread))) return;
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

  /** Takes only what is wanted: another object of the kind may be declared in another version. */
  private async list(name: string, group: [Wanted, ...Wanted[]]): Promise<true> {
    const [{ id, resource }] = group;
    let listed = this.lists.get(name);
    if (!listed) {
      const labelSelector = `${Label.inventory}=${this.label}`;
      const { items } = await this.cluster.list(resource, { namespace: id.namespace, labelSelector });
      listed = new Map(items.map((item) => [keyOf(idOf(item)), item]));
      this.lists.set(name, listed);
    }
    for (const { key } of group) if (listed.has(key)) this.remember(key, listed.get(key));
    return true;
  }

  private remember(key: string, object: KubeObject | undefined): void {
    if (object) this.redactor.addSecret(object);
    this.known.set(key, object);
  }
}
