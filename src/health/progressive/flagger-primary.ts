// Whether the primary, which serves, runs what the target declares. Flagger's own hash of the target cannot be worked
// out here, but a promotion copies the target, with `-primary` after the names of what it uses:
// https://github.com/fluxcd/flagger/blob/15bd6ad/pkg/canary/deployment_controller.go
import { isDeepStrictEqual } from 'node:util';
import { containersOf, podTemplatesOf } from '../../kube/pods.js';
import { mapChildren, recordAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { templateOf } from './controllers.js';

export const PRIMARY = '-primary';

/** `similar` has the same images. The rest may differ only because a webhook or an older Flagger rewrote the copy. */
export type Likeness = 'same' | 'similar' | 'other' | 'unknown';

/** Flagger adds the one annotation, and drops the labels and annotations of Flux. */
const NOT_COPIED = /^flagger-id$|toolkit\.fluxcd\.io/;

function asCopied(value: unknown, key: string | number = ''): unknown {
  if (NOT_COPIED.test(String(key))) return undefined;
  if (typeof value === 'string') return value.replace(/(-primary)+$/, '');
  const copy = mapChildren(value, asCopied);
  return key === 'annotations' && isDeepStrictEqual(copy, {}) ? undefined : copy;
}

function imagesOf(workload: KubeObject): unknown[] {
  return containersOf(podTemplatesOf(workload)[0]?.spec).map(({ image }) => image);
}

export function compareTemplates(target: KubeObject, primary: KubeObject | undefined): Likeness {
  if (!primary) return 'unknown';
  if (!isDeepStrictEqual(imagesOf(target), imagesOf(primary))) return 'other';
  return isDeepStrictEqual(asCopied(templateOf(target)), asCopied(templateOf(primary))) ? 'same' : 'similar';
}

/** Of a ConfigMap or a Secret, Flagger tracks and copies `data` alone. */
export function compareConfigs(config: KubeObject | undefined, copy: KubeObject | undefined): Likeness {
  if (!config || !copy) return 'unknown';
  return isDeepStrictEqual(recordAt(config, 'data'), recordAt(copy, 'data')) ? 'same' : 'other';
}
