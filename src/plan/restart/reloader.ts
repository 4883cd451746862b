// Reloader restarts workloads by their annotations: https://github.com/stakater/Reloader/blob/master/pkg/common/common.go
import { recordAt, textAt } from '../../model/json.js';
import { annotationOf, commaSeparated, type KubeObject } from '../../model/object.js';

const DOMAIN = 'reloader.stakater.com';
/** What Go's `ParseBool` takes for true. */
const TRUE = /^(1|t|T|true|True|TRUE)$/;
/** Go matches any pattern in linear time, and JavaScript may take for ever over one that repeats this much. */
const MAY_BACKTRACK = /\)[*+{]|([*+{?|].*){6}/;

function isMatch(pattern: string, name: string): boolean {
  try {
    return !MAY_BACKTRACK.test(pattern) && new RegExp(`^${pattern}$`).test(name);
  } catch {
    return false;
  }
}

/** Whether Reloader restarts the workload when this ConfigMap or Secret changes. */
export function isWatchedByReloader(workload: KubeObject, config: KubeObject): boolean {
  const [kind, { name }] = [config.kind.toLowerCase(), config.metadata];
  const keys = [`${kind}.${DOMAIN}/reload`, `${DOMAIN}/search`, `${DOMAIN}/auto`, `${kind}.${DOMAIN}/auto`];
  const isOnWorkload = keys.some((key) => annotationOf(workload, key) !== undefined);
  const annotations = recordAt(workload, ...(isOnWorkload ? [] : ['spec', 'template']), 'metadata', 'annotations');
  const [patterns, search, ...automatic] = keys.map((key) => textAt(annotations, key) ?? '');

  const excluded = commaSeparated(annotationOf(workload, `${kind}s.exclude.${DOMAIN}/reload`));
  if (annotationOf(config, `${DOMAIN}/ignore`) === 'true' || excluded.includes(name)) return false;
  return (
    commaSeparated(patterns).some((pattern) => isMatch(pattern, name)) ||
    (search === 'true' && annotationOf(config, `${DOMAIN}/match`) === 'true') ||
    automatic.some((value) => TRUE.test(value))
  );
}
