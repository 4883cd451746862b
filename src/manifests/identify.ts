import { idOf, type ObjectId } from '../model/identity.js';
import { at, formatPath, isRecord, type JsonRecord, type Path } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import type { Flaw } from './draft.js';

interface Rule {
  path: Path;
  form: RegExp;
  expected: string;
  optional?: boolean;
}

/** These end up in the path of a request. The server checks the rest, which differs from kind to kind. */
const PATH_SEGMENT = {
  form: /^(?!\.\.?$)[^/%\p{Cc}]+$/u,
  expected: 'must not be "." or "..", nor hold "/", "%" or a control character',
};

const RULES: Rule[] = [
  { path: ['apiVersion'], form: /^([a-z\d][a-z\d.-]*\/)?[a-z\d][a-z\d-]*$/i, expected: 'must look like v1 or apps/v1' },
  { path: ['kind'], form: /^[a-z][a-z\d-]*$/i, expected: 'must be one word, such as Deployment' },
  { path: ['metadata', 'name'], ...PATH_SEGMENT },
  { path: ['metadata', 'namespace'], ...PATH_SEGMENT, optional: true },
];

export const IDENTITY_PATHS = RULES.map((rule) => rule.path);

function problemWith(object: JsonRecord, { path, form, expected, optional }: Rule): string | undefined {
  const value = at(object, ...path) ?? '';
  if (typeof value !== 'string') return 'must be a string. Put its value in quotes.';
  if (value !== '') return form.test(value) ? undefined : `${expected}.`;
  if (optional) return undefined;
  return path[1] === 'name' && at(object, 'metadata', 'generateName')
    ? 'is required: an object with generateName could not be found again. Give it a name, and for a Job that should run on each deploy add the annotation kapply.dev/hook.'
    : 'is required.';
}

/** The identity of an object, or undefined with the reasons added to `flaws`. */
export function identify(object: JsonRecord, flaws: Flaw[]): ObjectId | undefined {
  const before = flaws.length;
  if (object.apiVersion === undefined && object.kind === undefined && !isRecord(object.metadata)) {
    flaws.push({
      path: [],
      message:
        'This is not a Kubernetes object: apiVersion, kind and metadata.name are required. To leave a file out, add its path after "!" to `manifests`.',
    });
    return undefined;
  }
  for (const rule of RULES) {
    const problem = problemWith(object, rule);
    if (problem) flaws.push({ path: rule.path, message: `${formatPath(rule.path)} ${problem}` });
  }
  return flaws.length === before ? idOf(object as KubeObject) : undefined;
}
