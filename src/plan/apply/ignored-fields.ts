import { isCustom, isKind } from '../../kube/kinds.js';
import { at, forEachLeaf, isList, listAt, textAt, withValue, type Path } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { isEmpty } from '../../ssa/equivalence.js';
import { fieldsAt, union } from '../../ssa/field-set.js';
import { isDeployTool, isKubectl, type Managers } from '../../ssa/managers.js';
import type { Declared } from '../change.js';
import type { PlanContext } from '../context.js';
import { aksSelectorsOf } from './aks.js';
import { REPLICAS } from './autoscalers.js';
import { releaseFieldsOf } from './progressive.js';

/** A line break in base64, which generators write where a CA bundle is required and not yet known. */
const BLANK_BUNDLE = 'Cg==';

/** The same field in the live object, whose lists may be in another order. Undefined when its list item is new. */
function livePathOf(path: Path, declared: KubeObject, live: KubeObject): Path | undefined {
  const found: (string | number)[] = [];
  for (const [depth, step] of path.entries()) {
    const name = typeof step === 'number' ? textAt(declared, ...path.slice(0, depth + 1), 'name') : undefined;
    found.push(name === undefined ? step : listAt(live, ...found).findIndex((item) => textAt(item, 'name') === name));
    if (typeof step === 'number' && at(live, ...found) === undefined) return undefined;
  }
  return found;
}

/** Empty values that a controller has filled. Forcing them would break it until it fills them again. */
function placeholdersOf({ id, object }: Declared, managers: Managers): Path[] {
  const { live } = managers;
  const paths: Path[] = [];
  if (managers.otherEntries.length === 0) return paths;
  const controllers = managers.otherEntries.filter((entry) => !isKubectl(entry) && !isDeployTool(entry));
  const isAggregated = isKind(object, 'ClusterRole.rbac.authorization.k8s.io') && object.aggregationRule !== undefined;
  forEachLeaf(object, (leaf, path) => {
    const isAlwaysFilled = path.at(-1) === 'caBundle' || (isAggregated && path[0] === 'rules' && path.length === 1);
    // In a built-in kind an empty list is a statement: a NetworkPolicy without rules denies all.
    const isBlank =
      leaf === '' || (isAlwaysFilled && leaf === BLANK_BUNDLE) || (isList(leaf) && (isAlwaysFilled || isCustom(id)));
    const livePath = isBlank && livePathOf(path, object, live);
    if (!livePath || isEmpty(at(live, ...livePath)) || fieldsAt(managers.ours, live, livePath)) return;
    if (isAlwaysFilled || controllers.some(({ fieldsV1 }) => fieldsAt(fieldsV1, live, livePath))) paths.push(path);
  });
  return paths;
}

interface Bodies {
  /** With the live value of each field that is left to others. */
  whole: KubeObject;
  /** Without those that another manager holds. Leaving out one that only kapply holds would remove it. */
  sent: KubeObject;
}

/** Leaves alone ignored fields, and what autoscalers, AKS and other controllers have set. */
export async function withIgnoredFields(declared: Declared, managers: Managers, context: PlanContext): Promise<Bodies> {
  const { live } = managers;
  const { options } = declared;
  const { object, paths: released } = await releaseFieldsOf(
    declared.id,
    declared.object,
    managers,
    context.releaseControllers,
  );
  const paths = [...options.ignore, ...released, ...placeholdersOf(declared, managers)];
  if (!released.includes(REPLICAS) && (await context.autoscalers.manageReplicas(declared, managers)))
    paths.push(REPLICAS);

  const aks = aksSelectorsOf({ ...declared, object }, managers);
  const bodies = { whole: aks.object, sent: aks.object };
  for (const path of [...paths, ...aks.unchanged]) {
    const livePath = livePathOf(path, object, live);
    const value = livePath && at(live, ...livePath);
    if (!livePath) continue;
    const heldByOthers =
      typeof path.at(-1) === 'string' &&
      !fieldsAt(union(managers.ours, managers.ofPreviousTool), live, livePath) &&
      fieldsAt(managers.all, live, livePath);
    bodies.whole = withValue(bodies.whole, path, value);
    bodies.sent = withValue(bodies.sent, path, heldByOthers ? undefined : value);
  }
  return bodies;
}
