import { at, isList, isRecord } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import { isEmpty, isStoredAs, type ParentAndKey } from './equivalence.js';
import { childrenOf, isGranular, pathElementsOf, type Fields } from './field-set.js';

function ownsExactly(declared: unknown, live: unknown, ours: Fields, place: ParentAndKey): boolean {
  // An empty list that is merged by key leaves no trace in the set.
  if (!ours) return typeof declared === 'object' && isEmpty(declared) && isEmpty(live);
  if (!isGranular(ours)) return (isRecord(declared) && isEmpty(declared)) || isStoredAs(declared, live, place);

  const liveItems = isList(live) ? new Map(childrenOf(live, ours).map(({ step, key }) => [step, +key])) : undefined;
  let [matched, lastIndex] = [0, -1];
  for (const { key, value, step } of childrenOf(declared, ours)) {
    if (isList(declared)) {
      // An apply restores the order of items, and a change of order moves no field to another manager.
      const index = liveItems?.get(step) ?? -1;
      if (!step || index <= lastIndex) return false;
      lastIndex = index;
    }
    if (!ownsExactly(value, at(live, isList(declared) ? lastIndex : key), ours[step], [place[1], key])) return false;
    if (ours[step]) matched++;
  }
  return matched === pathElementsOf(ours).length;
}

/**
 * Whether applying `body` changes nothing. An apply sets the declared fields and removes those that kapply held and no
 * longer declares. So it is enough that kapply holds exactly the declared fields, and that each has its declared
 * value. The manifest's digest is one of them, which covers a removal from a value that is replaced whole.
 */
export function provesNoOp(body: KubeObject, live: KubeObject, ours: Fields): boolean {
  const { apiVersion, kind, metadata, ...fields } = body;
  const { name, namespace, ...tracked } = metadata;
  const isSameObject = apiVersion === live.apiVersion && kind === live.kind && name === live.metadata.name;
  return (
    isSameObject &&
    namespace === live.metadata.namespace &&
    ownsExactly({ ...fields, metadata: tracked }, live, ours, ['', ''])
  );
}
