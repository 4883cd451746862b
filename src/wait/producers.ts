import type { Evidence } from '../health/diagnosis/evidence.js';
import type { Lack } from '../health/diagnosis/finding.js';
import { UNKNOWN, type Assess } from '../health/health.js';
import { CANARY } from '../health/progressive/controllers.js';
import { isCustom, isKind, type Resource } from '../kube/kinds.js';
import { podTemplatesOf, referencesOf } from '../kube/pods.js';
import { toJson } from '../model/json.js';
import { idOf, keyOf, type KubeObject } from '../model/object.js';

/** A Certificate names its Secret in its spec. A SealedSecret, and many an operator, gives it the resource's own name. */
function mayProduce(object: KubeObject, name: string): boolean {
  const isConsumer = podTemplatesOf(object).some(({ spec }) => referencesOf(spec).some((used) => used.name === name));
  const isNamesake = `${name}-`.startsWith(`${object.metadata.name}-`);
  return !isConsumer && !isKind(object, CANARY) && (isNamesake || toJson(object.spec ?? {}).includes(toJson(name)));
}

/** A route or a monitor has the application's name too, and never reports. So silence counts only from these. */
function isMeantToProduce({ subresources }: Resource, { kind, spec }: KubeObject, name: string): boolean {
  const namesItsSecret = subresources.includes('status') && toJson(spec ?? {}).includes(`"secretName":${toJson(name)}`);
  return namesItsSecret || /Secret|Certificate|ConfigMap/.test(kind);
}

/** The custom resources of a deploy, awaited or not, whose controllers may make a Secret, ConfigMap or PVC for a pod. */
export class Producers {
  private readonly known = new Map<string, [Resource, KubeObject]>();

  constructor(
    private readonly evidence: Evidence,
    private readonly assess: Assess,
  ) {}

  add(resource: Resource, object: KubeObject): void {
    if (isCustom(object)) this.known.set(keyOf(idOf(object)), [resource, object]);
  }

  /** Whether one of them has yet to make what the consumer lacks, or has made it for all that can be told. */
  async maySupply(consumer: KubeObject, lacks: Lack[]): Promise<boolean> {
    const own = idOf(consumer);
    const answers = lacks.flatMap(({ name, isUnread }) =>
      [...this.known].map(async ([key, [resource, object]]) => {
        const id = idOf(object);
        const isNear = key !== keyOf(own) && (!id.namespace || id.namespace === own.namespace);
        const live = isNear && mayProduce(object, name) ? await this.evidence.get(resource, id) : null;
        if (live === null) return false;
        const { state, tentative } = live ? this.assess(live) : UNKNOWN;
        if (state === 'progressing' && !tentative) return true;
        return state !== 'failed' && (state !== 'ready' || isUnread) && isMeantToProduce(resource, object, name);
      }),
    );
    return (await Promise.all(answers)).includes(true);
  }
}
