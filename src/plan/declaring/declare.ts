import type { Address } from '../../cluster/api.js';
import { CRD, isCustom, isKind } from '../../kube/kinds.js';
import { UserError } from '../../model/errors.js';
import { idOf, keyOf, type ObjectId } from '../../model/identity.js';
import { digestOf, withValue, type Path } from '../../model/json.js';
import type { ValidationError, Manifest } from '../../model/manifest.js';
import type { KubeObject } from '../../model/object.js';
import { fieldPathsOf, Mask } from '../../ssa/mask.js';
import { skipped, type Change, type Declared } from '../change.js';
import type { Catalog, Placement } from './catalog.js';
import { directivesOf, foreignHookEvents, sourceOfField } from './directives.js';
import { withoutNulls } from './nulls.js';

const NOBODY: ObjectId = { group: '', kind: '', namespace: '', name: '' };

function withBlanks(object: KubeObject, paths: Path[] = []): KubeObject {
  return paths.reduce((result, path) => withValue(result, path, ''), object);
}

/** Hides what is secret, and what a chart invents: such values differ from one plan to the next. */
export function maskOf({ object, secretFields, manifest }: Declared, more: string[][] = []): Mask {
  return Mask.of(object, [...secretFields, ...fieldPathsOf(object, manifest.generatedPaths ?? []), ...more]);
}

/** A digest of the manifest that says nothing about any secret. */
export function publicDigestOf(declared: Declared): string {
  const { id, object, secretFields, digest } = declared;
  if (isKind(id, CRD) && secretFields.length === 0 && !declared.manifest.generatedPaths?.length) return digest;
  const covered = maskOf(declared).apply(object);
  return covered === object ? digest : digestOf(covered);
}

function normalForm(object: KubeObject, id: ObjectId, { resource }: Placement): KubeObject {
  // Like kubectl, ignore a namespace on a cluster-wide object: many charts set one on everything.
  const placed = withValue(object, ['metadata', 'namespace'], id.namespace || undefined);
  const wanted = resource.subresources.includes('status') ? withValue(placed, ['status'], undefined) : placed;
  // In a custom resource a null can be a value, so only its schema can rule one out.
  return isCustom(id) ? wanted : withoutNulls(wanted);
}

/** The inventory, its lock and its further parts. */
function isReservedBy({ namespace, name }: Address, id: ObjectId): boolean {
  const isReservedName = id.name === name || id.name.startsWith(`${name}.kapply-`);
  return isReservedName && id.namespace === namespace && isKind(id, 'ConfigMap');
}

/** Gives each manifest its identity and resource, and sets aside those that cannot have one. */
export class Declarations {
  /** Invalid and skipped objects that get no further. */
  readonly rejected: Change[] = [];
  /** True when a broken document may be any object of the inventory, which then must not be pruned. */
  hasUnidentified = false;
  private readonly firstSeen = new Map<string, Manifest>();

  constructor(
    private readonly catalog: Catalog,
    private readonly namespace: string,
    private readonly inventory: Address,
  ) {}

  addFindings(findings: ValidationError[]): void {
    for (const { id, message, source } of findings) {
      if (!id?.kind || !id.name || this.catalog.isNamespaced(id.group, id.kind) === undefined)
        this.hasUnidentified = true;
      this.rejected.push({ ...this.changeOf(id ?? NOBODY), status: 'invalid', message, source });
    }
  }

  add(manifests: Manifest[]): Declared[] {
    const declared = manifests.flatMap((manifest) => this.declare(manifest) ?? []);
    const disputed = new Set(this.rejected.filter(({ status }) => status === 'invalid').map(({ key }) => key));
    for (const { id, manifest } of declared.filter(({ key }) => disputed.has(key))) {
      this.rejected.push(
        skipped({ ...this.changeOf(id), source: manifest.source }, 'Another declaration of it is invalid.'),
      );
    }
    return declared.filter(({ key }) => !disputed.has(key));
  }

  /** For a manifest whose unknown values are now known: its instances may take its name. */
  replace({ key }: Declared, instances: Manifest[]): Declared[] {
    this.firstSeen.delete(key);
    return this.add(instances);
  }

  private changeOf(written: ObjectId): Change {
    const namespaced = this.catalog.isNamespaced(written.group, written.kind);
    const namespace =
      namespaced === undefined ? written.namespace : namespaced ? written.namespace || this.namespace : '';
    const id = { ...written, namespace };
    return { id, key: keyOf(id), action: 'none', status: 'planned', message: '', diff: [] };
  }

  private declare(manifest: Manifest): Declared | undefined {
    const change = { ...this.changeOf(idOf(manifest.object)), source: manifest.source };
    const events = foreignHookEvents(manifest.object);
    if (events) {
      this.rejected.push(skipped(change, `It is a Helm ${events.join(' and ')} hook, which a deploy never applies.`));
      return undefined;
    }
    try {
      return this.place(manifest, change);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      this.addFindings([{ id: change.id, message: error.message, source: error.source ?? manifest.source }]);
      return undefined;
    }
  }

  private place(manifest: Manifest, { id, key }: Change): Declared {
    const placement = this.catalog.place(manifest.object);
    if (!placement) throw new UserError(this.catalog.whyUnknown(manifest.object), sourceOfField(manifest, ['kind']));
    if (isReservedBy(this.inventory, id)) {
      throw new UserError('The inventory needs a ConfigMap of this very name. Rename this one, or the inventory.');
    }
    const first = this.firstSeen.get(key)?.source;
    if (first) throw new UserError(`Duplicate object: it is also declared at ${first.file}:${first.line}.`);
    this.firstSeen.set(key, manifest);

    const object = normalForm(manifest.object, id, placement);
    return {
      ...placement,
      id,
      key,
      manifest,
      object,
      directives: directivesOf(manifest),
      valueSources: manifest.pending?.sources ?? [],
      secretFields: fieldPathsOf(object, manifest.secretPaths ?? []),
      digest: manifest.digest ?? digestOf(withBlanks(object, manifest.generatedPaths)),
    };
  }
}
