import { mayHashSecret } from '../kube/checksums.js';
import { at, mapChildren, textAt, type Path } from '../model/json.js';
import { isSecret, type KubeObject } from '../model/object.js';
import { HIDDEN } from '../model/redactor.js';

/** A path that survives the reordering of lists: an item is `name=…`, or `*` for any when it has no name. */
export type FieldPath = string[];

export function isMetadataMap(key: string | number | undefined): boolean {
  return typeof key === 'string' && /^labels$|[aA]nnotations$/.test(key);
}

function itemStep(item: unknown): string {
  const name = textAt(item, 'name');
  return name === undefined ? '*' : `name=${name}`;
}

export function fieldPathsOf(object: KubeObject, paths: Path[]): FieldPath[] {
  return paths.map((path) =>
    path.map((step, depth) => (typeof step === 'string' ? step : itemStep(at(object, ...path.slice(0, depth + 1))))),
  );
}

/** Knows, on the way down an object, which values may not be shown. */
export class Mask {
  private static readonly ALL = new Mask([[]], false, false);
  readonly hidesAll: boolean;

  /** `inMetadata` is true in a map of labels or annotations. */
  private constructor(
    private readonly paths: FieldPath[],
    private readonly inSecret: boolean,
    private readonly inMetadata: boolean,
  ) {
    this.hidesAll = paths.some((path) => path.length === 0);
  }

  static of(object: KubeObject, paths: FieldPath[]): Mask {
    const inSecret = isSecret(object);
    return new Mask(inSecret ? [...paths, ['data', '*'], ['stringData', '*']] : paths, inSecret, false);
  }

  into(key: string | number, child: unknown): Mask {
    if (this.hidesAll || (this.inMetadata && typeof child === 'string' && this.hidesMetadata(`${key}`, child)))
      return Mask.ALL;
    const inMetadata = isMetadataMap(key);
    if (this.paths.length === 0 && inMetadata === this.inMetadata) return this;
    const step = typeof key === 'string' ? key : itemStep(child);
    const rest = this.paths.filter(([first]) => first === '*' || first === step).map((path) => path.slice(1));
    return new Mask(rest, this.inSecret, inMetadata);
  }

  /** The value with its secret parts blanked. It is the very same value when there are none. */
  apply(value: unknown): unknown {
    if (this.hidesAll) return HIDDEN;
    return mapChildren(value, (child, key) => this.into(key, child).apply(child));
  }

  /** A checksum is a hash of a Secret, and some tools keep a JSON copy of a Secret in one of its annotations. */
  private hidesMetadata(key: string, value: string): boolean {
    return mayHashSecret(key, value) || (this.inSecret && value.startsWith('{'));
  }
}
