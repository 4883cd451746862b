import { hasCode, type Address, type Cluster, type RequestOptions } from '../cluster/api.js';
import { CONFIG_MAPS } from '../cluster/resources.js';
import { messageOf, UserError } from '../model/errors.js';
import { digestOf, recordAt } from '../model/json.js';
import { Annotation, Label } from '../model/marks.js';
import { annotationOf, type KubeObject } from '../model/object.js';
import { decode, encode, isNewerFormat, Stored, type Contents } from './format.js';
import { describeInventory, labelOf, type Inventory } from './inventory.js';
import { partNamesOf, Parts } from './parts.js';

export const FINALIZER = 'kapply.dev/destroy';

const MOST_ATTEMPTS = 5;

/** Covers what kapply stores, and none of what others may add to the ConfigMap. */
function contentDigestOf(stored: KubeObject | undefined): string {
  if (!stored) return '';
  return digestOf([recordAt(stored, 'data'), Object.values(Stored).map((name) => annotationOf(stored, name))]);
}

/** Reads and writes one inventory. */
export class InventoryStore {
  private readonly parts: Parts;
  private stored: KubeObject | undefined;
  /** What this run read or tried to write. Anything else in the ConfigMap is another writer's. */
  private known: (KubeObject | undefined)[] = [];
  private lastSave: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly cluster: Cluster,
    readonly address: Address,
    private readonly options: { templateId?: string; finalizer: boolean },
  ) {
    this.parts = new Parts(cluster, address);
  }

  async read(): Promise<Inventory> {
    for (let attempt = 1; ; attempt++) {
      const stored = await this.cluster.get(CONFIG_MAPS, this.address);
      const names = partNamesOf(stored);
      const parts = await Promise.all(names.map((name) => this.parts.read(name)));
      if (parts.every((part) => part !== undefined)) return this.open(stored, parts);
      // A plan holds no lock, so a deploy may have just replaced the parts.
      if (attempt === MOST_ATTEMPTS)
        throw this.damaged(`its part ${names[parts.indexOf(undefined)]} is missing or altered`);
    }
  }

  /** Saves run one after another, each with the inventory as it stands by then. */
  save(inventory: Inventory, options: RequestOptions = {}): Promise<void> {
    const write = (): Promise<void> => this.write(inventory, options);
    const save = this.lastSave.then(write, write);
    this.lastSave = save;
    return save;
  }

  async delete(): Promise<void> {
    const stored = await this.cluster.get(CONFIG_MAPS, this.address);
    if (stored) await this.cluster.delete(CONFIG_MAPS, { ...this.address, uid: stored.metadata.uid ?? '' });
    await this.removeFinalizer();
    await this.parts.sweep([], {});
  }

  async removeFinalizer(): Promise<void> {
    if (!this.stored?.metadata.finalizers?.includes(FINALIZER)) return;
    const stored = await this.cluster.get(CONFIG_MAPS, this.address);
    const index = stored?.metadata.finalizers?.indexOf(FINALIZER) ?? -1;
    if (index < 0) return;
    const path = `/metadata/finalizers/${index}`;
    await this.cluster.patch(CONFIG_MAPS, this.address, [
      { op: 'test', path, value: FINALIZER },
      { op: 'remove', path },
    ]);
  }

  private open(stored: KubeObject | undefined, parts: Buffer[]): Inventory {
    const contents = stored ? this.decode(stored, parts) : undefined;
    this.stored = stored;
    this.known = [stored];
    return {
      address: this.address,
      id: stored?.metadata.labels?.[Label.inventoryId] ?? this.options.templateId ?? labelOf(this.address),
      exists: stored !== undefined,
      terminating: stored?.metadata.deletionTimestamp !== undefined,
      hasFinalizer: stored?.metadata.finalizers?.includes(FINALIZER) ?? false,
      reconcilePeriod: stored && annotationOf(stored, Annotation.reconcilePeriod),
      ...(contents ?? { entries: new Map(), completed: new Map(), history: { installing: true } }),
    };
  }

  private decode(stored: KubeObject, parts: Buffer[]): Contents {
    const { namespace, name } = this.address;
    if (!stored.metadata.labels?.[Label.inventoryId] && !annotationOf(stored, Stored.format)) {
      throw new UserError(
        `ConfigMap ${namespace}/${name} exists and is not an inventory: it lacks the label ${Label.inventoryId}. ` +
          'Give the input inventory another name.',
      );
    }
    if (isNewerFormat(stored)) {
      throw new UserError(
        `The ${describeInventory(this.address)} has a format that this kapply does not know. Upgrade kapply.`,
      );
    }
    try {
      return decode(stored, parts);
    } catch (error) {
      throw this.damaged(messageOf(error));
    }
  }

  private damaged(what: string): UserError {
    return new UserError(
      `The ${describeInventory(this.address)} is damaged: ${what}. Nothing was changed. Mend that ConfigMap, or delete ` +
        'it and deploy again: objects that have left the manifests by then must be deleted by hand.',
    );
  }

  private async write(inventory: Inventory, options: RequestOptions): Promise<void> {
    const { data, annotations, parts } = encode(inventory);
    const names = await Promise.all(parts.map((part) => this.parts.write(part, options)));
    if (names.length > 0) annotations[Stored.parts] = names.join(',');
    const hadParts = partNamesOf(this.stored).length > 0;

    for (let attempt = 1; ; attempt++) {
      const next = this.configMap(inventory.id, data, annotations);
      this.known.push(next);
      try {
        this.stored = await this.cluster[this.stored ? 'update' : 'create'](CONFIG_MAPS, next, options);
        break;
      } catch (error) {
        if (!hasCode(error, 404, 409) || attempt === MOST_ATTEMPTS) throw error;
        await this.catchUp(options);
      }
    }
    this.known = [this.stored];
    if (hadParts || names.length > 0) await this.parts.sweep(names, options);
  }

  /** After a conflict: a lost reply or someone's annotation is harmless, but another writer's list is not. */
  private async catchUp(options: RequestOptions): Promise<void> {
    const found = await this.cluster.get(CONFIG_MAPS, this.address, options);
    if (found && !this.known.map(contentDigestOf).includes(contentDigestOf(found))) {
      throw new UserError(`Something else changed the ${describeInventory(this.address)} during this run. Run again.`);
    }
    this.stored = found;
  }

  private configMap(id: string, data: Record<string, string>, ours: Record<string, string>): KubeObject {
    const before = this.stored?.metadata;
    const annotations = { ...before?.annotations };
    for (const name of Object.values(Stored)) delete annotations[name];
    const finalizers = new Set(before?.finalizers);
    if (this.options.finalizer && !before?.deletionTimestamp) finalizers.add(FINALIZER);
    const metadata = {
      ...before,
      ...this.address,
      labels: { ...before?.labels, [Label.inventoryId]: id },
      annotations: { ...annotations, ...ours },
      finalizers: [...finalizers],
      // One empty entry clears the list, which would repeat every key and slow each save.
      managedFields: [{}],
    };
    return { apiVersion: 'v1', kind: 'ConfigMap', metadata, data };
  }
}
