// A restart raises a count on the pod template. Unlike a hash it says nothing of a secret, and unlike a time it is the
// same in the plan as in the deploy.
import { at, formatPath, isList, textAt, withValue } from '../../model/json.js';
import { Annotation, type KubeObject } from '../../model/object.js';

const PATH = ['spec', 'template', 'metadata', 'annotations', Annotation.restarts];

/** The field, as a diff names it. */
export const RESTART_COUNT_FIELD = formatPath(PATH);

/** Whether it has a place for the count. */
export function hasPodTemplate(object: KubeObject): boolean {
  return isList(at(object, 'spec', 'template', 'spec', 'containers'));
}

export function restartCountOf(workload: KubeObject): number {
  const text = textAt(workload, ...PATH) ?? '';
  return /^\d{1,15}$/.test(text) ? +text : 0;
}

/** Without a new count the live one stays, as removing it would restart the pods once more. */
export function withRestartCount(object: KubeObject, live: KubeObject, count: number | undefined): KubeObject {
  const text = count?.toString() ?? textAt(live, ...PATH);
  return text !== undefined && hasPodTemplate(object) ? withValue(object, PATH, text) : object;
}
