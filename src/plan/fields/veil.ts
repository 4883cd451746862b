import { at, isList, isRecord, textAt, type Path } from '../../model/json.js';
import { isSecret, type KubeObject } from '../../model/object.js';
import { HIDDEN } from '../../model/redactor.js';

/** A path that survives the reordering of lists: an item is `name=…`, or `*` for any when it has no name. */
export type Locator = string[];

/** What is hidden also escapes the plan's ID, so settings such as Vault's and `upstream-hash-by` must not match. */
const CHECKSUM = /checksum|hash(?!icorp|ing|-by)|digest|sha\d|md5/i;

function itemStep(item: unknown): string {
  const name = textAt(item, 'name');
  return name === undefined ? '*' : `name=${name}`;
}

export function locatorsOf(object: KubeObject, paths: Path[]): Locator[] {
  return paths.map((path) =>
    path.map((step, depth) => (typeof step === 'string' ? step : itemStep(at(object, ...path.slice(0, depth + 1))))),
  );
}

/** Knows, on the way down an object, which values may not be shown. */
export class Veil {
  private constructor(
    private readonly locators: Locator[],
    private readonly inSecret: boolean,
    private readonly parent: string | number = '',
    readonly opaque = locators.some((locator) => locator.length === 0),
  ) {}

  static over(object: KubeObject, locators: Locator[]): Veil {
    return isSecret(object)
      ? new Veil([...locators, ['data', '*'], ['stringData', '*']], true)
      : new Veil(locators, false);
  }

  into(key: string | number, child: unknown): Veil {
    if (this.opaque) return this;
    if (typeof child === 'string' && this.hidesMetadata(`${key}`, child)) return new Veil([[]], this.inSecret);
    if (this.locators.length === 0) return new Veil(this.locators, this.inSecret, key, false);
    const step = typeof key === 'string' ? key : itemStep(child);
    const rest = this.locators.filter(([first]) => first === '*' || first === step).map((locator) => locator.slice(1));
    return new Veil(rest, this.inSecret, key);
  }

  /** The value with its secret parts blanked. It is the very same value when there are none. */
  cover(value: unknown): unknown {
    if (this.opaque) return HIDDEN;
    if (!isList(value) && !isRecord(value)) return value;
    const entries: [string | number, unknown][] = isList(value) ? [...value.entries()] : Object.entries(value);
    const covered = entries.map(([key, child]) => this.into(key, child).cover(child));
    if (covered.every((child, index) => child === entries[index]?.[1])) return value;
    return isList(value) ? covered : Object.fromEntries(entries.map(([key], index) => [key, covered[index]]));
  }

  /** A checksum is a hash of a Secret, and some tools keep a JSON copy of a Secret in one of its annotations. */
  private hidesMetadata(key: string, value: string): boolean {
    if (this.parent === 'labels') return /checksum/i.test(key);
    return /annotations$/i.test(`${this.parent}`) && (CHECKSUM.test(key) || (this.inSecret && value.startsWith('{')));
  }
}
