import { ignoring, type Address, type Cluster, type RequestOptions } from '../cluster/api.js';
import { CONFIG_MAPS } from '../cluster/resources.js';
import { digestOf, textAt } from '../model/json.js';
import { annotationOf, type KubeObject } from '../model/object.js';
import { Stored } from './format.js';
import { companionOf, labelOf } from './inventory.js';

const PART_OF = 'kapply.dev/part-of';

export function partNamesOf(stored: KubeObject | undefined): string[] {
  return (stored && annotationOf(stored, Stored.parts)?.split(',')) ?? [];
}

/**
 * The further ConfigMaps of a large inventory. Each is named after its content and never changes, so one write of the
 * inventory switches from the old ones to the new, and a kill at any moment leaves a whole set.
 */
export class Parts {
  constructor(
    private readonly cluster: Cluster,
    private readonly inventory: Address,
  ) {}

  /** Undefined when the part is missing or was altered. */
  async read(name: string): Promise<Buffer | undefined> {
    const part = await this.cluster.get(CONFIG_MAPS, { namespace: this.inventory.namespace, name });
    const base64 = textAt(part, 'binaryData', 'part') ?? '';
    return this.addressOf(base64).name === name ? Buffer.from(base64, 'base64') : undefined;
  }

  /** Gives the part's name. */
  async write(bytes: Buffer, options: RequestOptions): Promise<string> {
    const part = bytes.toString('base64');
    const metadata = { ...this.addressOf(part), labels: { [PART_OF]: labelOf(this.inventory) } };
    const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata, immutable: true, binaryData: { part } };
    await this.cluster.apply(CONFIG_MAPS, object, { ...options, force: true });
    return metadata.name;
  }

  /** Deletes all but those in use, with any that a killed run left. */
  async sweep(inUse: string[], options: RequestOptions): Promise<void> {
    const { namespace } = this.inventory;
    const query = { ...options, namespace, labelSelector: `${PART_OF}=${labelOf(this.inventory)}`, metadataOnly: true };
    const list = await this.cluster.list(CONFIG_MAPS, query).catch(ignoring(403));
    const unused = list?.items.filter(({ metadata }) => !inUse.includes(metadata.name)) ?? [];
    await Promise.all(
      unused.map(({ metadata: { name, uid = '' } }) =>
        this.cluster.delete(CONFIG_MAPS, { namespace, name, uid }, options),
      ),
    );
  }

  private addressOf(base64: string): Address {
    return companionOf(this.inventory, `part-${digestOf(base64).slice(0, 16)}`);
  }
}
