import { mapChildren, withValue } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import type { Apply } from '../change.js';
import type { PlanContext } from '../context.js';

const TRIAL_SUFFIX = '-dry-run';
const LONGEST_LABEL = 63;

function renamed(value: unknown, from: string, to: string): unknown {
  return typeof value === 'string' ? value.replaceAll(from, to) : mapChildren(value, (one) => renamed(one, from, to));
}

/** What the server would make of `object` if it were new. Its own name is taken, so it is tried under another. */
export async function dryRunAsNew(
  { declared, id }: Apply,
  object: KubeObject,
  { cluster, redactor }: PlanContext,
): Promise<KubeObject> {
  const name = id.name.slice(0, LONGEST_LABEL - TRIAL_SUFFIX.length) + TRIAL_SUFFIX;
  const trial = withValue(object, ['metadata', 'name'], name);
  const answer = await cluster.create(declared.resource, trial, { dryRun: true });
  redactor.addSecret(answer);
  return renamed(answer, name, id.name) as KubeObject;
}
