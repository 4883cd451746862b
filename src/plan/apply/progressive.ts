// The fields that Flagger and Argo Rollouts write on declared objects. Putting them back would start idle pods, or send
// traffic to a version that has not been promoted.
import { isDeepStrictEqual } from 'node:util';
import { POD_HASH_LABEL } from '../../health/progressive/argo-rollout.js';
import { CANARY, SCALE_TO_ZERO, targetOf, type ReleaseControllers } from '../../health/progressive/controllers.js';
import { PRIMARY } from '../../health/progressive/flagger-primary.js';
import { isKind } from '../../kube/kinds.js';
import { at, recordAt, textAt, withValue, type Path } from '../../model/json.js';
import type { KubeObject, ObjectId } from '../../model/object.js';
import { fieldsAt } from '../../ssa/field-set.js';
import type { Managers } from '../../ssa/managers.js';
import { REPLICAS } from './autoscalers.js';

const SELECTOR = ['spec', 'selector'];
const PORTS = ['spec', 'ports'];
/** Their field managers, to go by where their objects cannot be listed. */
const MANAGERS = /^(flagger|rollouts-controller)$/;

interface ReleaseFields {
  /** As declared, with any key that a controller has added to a selector. */
  object: KubeObject;
  /** To be left as they are. */
  paths: Path[];
}

function holdersOf(path: Path, { otherEntries, live }: Managers): string[] {
  return otherEntries.flatMap(({ fieldsV1, manager = '' }) => (fieldsAt(fieldsV1, live, path) ? manager : []));
}

/** A selector has one manager for all its keys, so an apply would remove the one that was added. */
function keepingKey(path: Path, object: KubeObject, live: KubeObject): ReleaseFields {
  const selector = path.slice(0, -1);
  if (at(object, ...selector) === undefined) return { object, paths: [] };
  const kept = withValue(object, path, at(live, ...path));
  return { object: kept, paths: isDeepStrictEqual(at(kept, ...selector), at(live, ...selector)) ? [selector] : [] };
}

async function isScaledByController(
  id: ObjectId,
  holders: string[],
  controllers: ReleaseControllers,
): Promise<boolean> {
  if (holders.length === 0) return false;
  const controller = await controllers.of(id);
  if (!controller) return holders.some((manager) => MANAGERS.test(manager)) && controllers.mayBeHidden(id);
  const scaleDown = textAt(controller.spec, 'workloadRef', 'scaleDown') ?? 'never';
  return isKind(controller, CANARY) || scaleDown !== 'never';
}

/** Flagger takes over the Service of its Canary's name: https://github.com/fluxcd/flagger/blob/15bd6ad/pkg/router/kubernetes_default.go */
async function isApexService(id: ObjectId, managers: Managers, controllers: ReleaseControllers): Promise<boolean> {
  const selectsPrimary = Object.values(recordAt(managers.live, ...SELECTOR)).some((value) =>
    String(value).endsWith(PRIMARY),
  );
  if (!selectsPrimary) return false;
  const nameOf = (canary: KubeObject): string | undefined =>
    textAt(canary.spec, 'service', 'name') || targetOf(canary)?.name;
  const { canaries, mayBeMore } = await controllers.canariesIn(id.namespace);
  if (canaries.some((canary) => nameOf(canary) === id.name)) return true;
  return mayBeMore && holdersOf(SELECTOR, managers).some((manager) => MANAGERS.test(manager));
}

export async function releaseFieldsOf(
  id: ObjectId,
  object: KubeObject,
  managers: Managers,
  controllers: ReleaseControllers,
): Promise<ReleaseFields> {
  const { live } = managers;
  const leaving = (isManaged: boolean, ...paths: Path[]): ReleaseFields => ({ object, paths: isManaged ? paths : [] });
  if (isKind(id, 'Deployment.apps'))
    return leaving(await isScaledByController(id, holdersOf(REPLICAS, managers), controllers), REPLICAS);
  if (isKind(id, 'DaemonSet.apps') && at(live, ...SCALE_TO_ZERO)) {
    const isStopped = (await controllers.of(id)) !== undefined || (await controllers.mayBeHidden(id));
    return isStopped ? keepingKey(SCALE_TO_ZERO, object, live) : leaving(false);
  }
  if (!isKind(id, 'Service')) return leaving(false);
  // Argo Rollouts takes its key out again when no Rollout names the Service.
  const podHash = [...SELECTOR, POD_HASH_LABEL];
  if (at(live, ...podHash) && !at(object, ...podHash)) return keepingKey(podHash, object, live);
  return leaving(await isApexService(id, managers, controllers), SELECTOR, PORTS);
}
