import type { ApiError } from '../cluster/api.js';
import { at, toJson } from '../model/json.js';
import type { Amendments, Apply } from './change.js';
import { fieldsAt, intersect, nested, stepsAlong, undeclared, unite, type Fields } from './fields/field-set.js';
import { Managers } from './fields/managers.js';
import { nullFieldsOf } from './nulls.js';
import { causesOf, followField } from './refusals.js';

/** The field that a cause names if it is only a default, or else what was added by hand right beside it. */
function blockersOf(field: string, { live, body }: Apply): Fields {
  if (!live) return undefined;
  const managers = new Managers(live);
  const { path, complete } = followField(field, live);
  const steps = stepsAlong(path, live, managers.all);
  if (!steps || path[0] === 'metadata') return undefined;
  if (complete && !fieldsAt(managers.all, live, path)) return undeclared(nested(steps), body);

  const edits = managers.edits(body);
  const parent = complete ? steps.slice(0, -1) : steps;
  const beside = parent.length > 1 ? (at(edits, ...parent) as Fields) : undefined;
  return beside && intersect(edits, nested(parent, beside));
}

/** What to try next after the server has refused a manifest that is valid in itself. */
export function amend(apply: Apply, error: ApiError): Amendments | undefined {
  const fields = causesOf(error).map(({ field = '' }) => field);
  const named = new Set(fields.map((field) => toJson(followField(field, apply.body).path)));
  const nulls = nullFieldsOf(apply.body).filter((path) => named.has(toJson(path)));
  if (nulls.length > 0) return { ...apply.amendments, nulls: [...(apply.amendments.nulls ?? []), ...nulls] };

  const blockers = apply.amendments.blockers ? undefined : unite(...fields.map((field) => blockersOf(field, apply)));
  return blockers && { ...apply.amendments, blockers };
}
