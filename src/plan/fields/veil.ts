import { at, mapChildren, textAt, type Path } from '../../model/json.js';
import { isSecret, type KubeObject } from '../../model/object.js';
import { HIDDEN } from '../../model/redactor.js';

/** A path that survives the reordering of lists: an item is `name=…`, or `*` for any when it has no name. */
export type Locator = string[];

const METADATA_MAP = /^labels$|[aA]nnotations$/;
const CHECKSUM_KEY = /checksum/i;
const HASH_KEY = /hash|digest|sha\d|md5/i;
const HASH_VALUE = /^(\w+[:-])?([\da-f]{8,}|[a-z\d+/]{22,}=+)$/i;

/** What is hidden also escapes the plan's ID, so a setting such as `upstream-hash-by` must not pass for one. */
function isChecksum(key: string, value: string): boolean {
  return CHECKSUM_KEY.test(key) || (HASH_KEY.test(key) && HASH_VALUE.test(value));
}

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
  private static readonly OPAQUE = new Veil([[]], false, false);
  readonly opaque: boolean;

  /** `inMetadata` is true in a map of labels or annotations. */
  private constructor(
    private readonly locators: Locator[],
    private readonly inSecret: boolean,
    private readonly inMetadata: boolean,
  ) {
    this.opaque = locators.some((locator) => locator.length === 0);
  }

  static over(object: KubeObject, locators: Locator[]): Veil {
    const inSecret = isSecret(object);
    return new Veil(inSecret ? [...locators, ['data', '*'], ['stringData', '*']] : locators, inSecret, false);
  }

  into(key: string | number, child: unknown): Veil {
    if (this.opaque || (this.inMetadata && typeof child === 'string' && this.hidesMetadata(`${key}`, child)))
      return Veil.OPAQUE;
    const inMetadata = typeof key === 'string' && METADATA_MAP.test(key);
    if (this.locators.length === 0 && inMetadata === this.inMetadata) return this;
    const step = typeof key === 'string' ? key : itemStep(child);
    const rest = this.locators.filter(([first]) => first === '*' || first === step).map((locator) => locator.slice(1));
    return new Veil(rest, this.inSecret, inMetadata);
  }

  /** The value with its secret parts blanked. It is the very same value when there are none. */
  cover(value: unknown): unknown {
    if (this.opaque) return HIDDEN;
    return mapChildren(value, (child, key) => this.into(key, child).cover(child));
  }

  /** A checksum is a hash of a Secret, and some tools keep a JSON copy of a Secret in one of its annotations. */
  private hidesMetadata(key: string, value: string): boolean {
    return isChecksum(key, value) || (this.inSecret && value.startsWith('{'));
  }
}
