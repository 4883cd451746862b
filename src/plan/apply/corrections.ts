import { staleVersionIn, type ApiError } from '../../kube/errors.js';
import { causesOf, followField } from '../../kube/invalid.js';
import { at, forEachLeaf, isRecord, recordAt, textAt, toJson, type Path } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { fieldsAt, intersect, nested, pathElementsAlong, undeclared, union, type Fields } from '../../ssa/field-set.js';
import { Managers } from '../../ssa/managers.js';
import type { Apply, Corrections } from '../change.js';
import type { Catalog } from '../declare/catalog.js';

/** With no managed fields to say how lists are keyed, containers and volumes go by their names. */
function stepsByName(path: Path, live: KubeObject): string[] | undefined {
  const steps = path.map((key, depth) => {
    if (typeof key === 'string') return `f:${key}`;
    const name = textAt(live, ...path.slice(0, depth + 1), 'name');
    return name && /^(containers|initContainers|volumes)$/.test(`${path[depth - 1]}`) ? `k:${toJson({ name })}` : '';
  });
  return steps.includes('') ? undefined : steps;
}

/**
 * What rules a valid manifest out: the field that a cause names if it is not declared, or else what lies right beside
 * it and was added by hand or is another alternative, such as a probe's other handler. Controllers keep their fields.
 */
function blockingFieldsOf(field: string, { live, body }: Apply): Fields {
  if (!live) return undefined;
  const managers = new Managers(live);
  const { all, ofControllers } = managers;
  const takeWhole = (path: Path): Fields => {
    const steps = all ? pathElementsAlong(path, live, all) : stepsByName(path, live);
    if (!steps || fieldsAt(ofControllers, live, path) || !undeclared(nested(steps), body)) return undefined;
    return nested(steps, union({}, fieldsAt(all, live, path)));
  };
  const { path, complete } = followField(field, live);
  if (path[0] === 'metadata') return undefined;
  const named = complete ? takeWhole(path) : undefined;
  const parent = complete ? path.slice(0, -1) : path;
  if (named || parent.length < 2) return named;

  const [edits, steps] = [managers.edits(body), pathElementsAlong(parent, live, all)];
  const edited = steps && (at(edits, ...steps) as Fields);
  const alternatives = Object.entries(recordAt(live, ...parent)).filter(([, value]) => isRecord(value));
  return union(
    edited && intersect(edits, nested(steps, edited)),
    ...alternatives.map(([key]) => takeWhole([...parent, key])),
  );
}

function nullFieldsOf(object: KubeObject): Path[] {
  const paths: Path[] = [];
  forEachLeaf(object, (leaf, path) => {
    if (leaf === null && typeof path.at(-1) === 'string') paths.push(path);
  });
  return paths;
}

/** The server names one stale version, and takes new managed fields only if they have none. So all that are not served go. */
export function withoutStaleVersions(
  { live, corrections }: Apply,
  error: unknown,
  catalog: Catalog,
): Corrections | undefined {
  const named = staleVersionIn(error);
  const { staleVersions = [] } = corrections;
  if (!named || !live || staleVersions.includes(named)) return undefined;
  const versions = (live.metadata.managedFields ?? []).map(({ apiVersion = '' }) => apiVersion);
  const unserved = versions.filter((apiVersion) => !catalog.mappingOf({ ...live, apiVersion }));
  return { ...corrections, staleVersions: [...staleVersions, named, ...unserved] };
}

/** What to try next after the server has rejected a manifest that is valid in itself. */
export function correctionsFor(apply: Apply, error: ApiError): Corrections | undefined {
  const fields = causesOf(error).map(({ field = '' }) => field);
  const named = new Set(fields.map((field) => toJson(followField(field, apply.body).path)));
  const nulls = nullFieldsOf(apply.body).filter((path) => named.has(toJson(path)));
  if (nulls.length > 0) return { ...apply.corrections, nulls: [...(apply.corrections.nulls ?? []), ...nulls] };

  const blockingFields = apply.corrections.blockingFields
    ? undefined
    : union(...fields.map((field) => blockingFieldsOf(field, apply)));
  return blockingFields && { ...apply.corrections, blockingFields };
}
