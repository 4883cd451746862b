import {
  failsValidation,
  isNamespaceMissing,
  isSchemaMismatch,
  isWebhookFailure,
  unreachableWebhookOf,
  type ApiError,
} from '../../kube/errors.js';
import { isForbidden } from '../../kube/forbidden.js';
import { causesOf } from '../../kube/invalid.js';
import { isKind, namespaceKey } from '../../kube/kinds.js';
import { webhookNamesOf } from '../../kube/webhooks.js';
import { groupBy } from '../../model/collections.js';
import { keyOf, nameOf } from '../../model/identity.js';
import { at, listAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { isChange } from '../../model/result.js';
import { invalid, isPlanned, type Apply, type Change, type Removal } from '../change.js';
import type { PlanContext } from '../context.js';
import { Rank, rankOf } from '../order/rank.js';
import { refused } from '../refusals.js';
import { deferred } from './check.js';

function nodePortsOf(service: KubeObject | undefined): unknown[] {
  return listAt(service, 'spec', 'ports').flatMap((port) => at(port, 'nodePort') ?? []);
}

/** Whether a change to an object that the server's objection names may lift that objection. */
function mayCure({ id, action }: Change, error: ApiError, namespace: string): boolean {
  if (action === 'create')
    return /not found|does not exist|no \w+ with name/i.test(error.message) && [namespace, ''].includes(id.namespace);
  if (rankOf(id) === Rank.admission) return action !== 'delete' || isWebhookFailure(error);
  return isKind(id, 'ResourceQuota') && action !== 'delete' && error.message.includes('quota');
}

/** Turns each objection of the server into a fault, or into a deferral when this very run may remove its cause. */
export class Judge {
  private readonly changing: Map<string, Change>;
  /** By each name that the server may quote for it. */
  private readonly changingByName: Map<string, { change: Change }[]>;

  /** `changes` are those that are yet to be made. */
  constructor(
    private readonly changes: (Apply | Removal)[],
    private readonly context: PlanContext,
  ) {
    const changing = changes.filter((one) => isPlanned(one) && isChange(one));
    const names = changing.flatMap((change) =>
      [change.id.name, ...webhookNamesOf(change.live)].map((name) => ({ name, change })),
    );
    this.changing = new Map(changing.map((change) => [change.key, change]));
    this.changingByName = groupBy(names, ({ name }) => name);
  }

  decide(apply: Apply): Apply {
    const error = apply.refusal;
    if (!error || !isPlanned(apply)) return apply;
    const cause = this.curedBy(apply, error);
    // A webhook that is to be pruned is no step to wait for: it is marked to go before the applies instead.
    const isRemoval = cause?.action === 'delete';
    if (isRemoval) Object.assign(cause, { first: true });
    const awaits = isRemoval ? undefined : cause?.key;
    if (isWebhookFailure(error))
      return deferred(apply, `the webhook ${unreachableWebhookOf(error) ?? 'for its kind'} cannot answer`, awaits);
    if (cause)
      return deferred(apply, `the server accepts it only once this deploy has changed ${nameOf(cause.id)}`, awaits);
    if (isNamespaceMissing(error)) {
      const advice = 'Add the Namespace to the manifests, or set create-namespace: true.';
      return invalid({ ...apply, refusal: error }, `Its namespace ${apply.id.namespace} does not exist. ${advice}`);
    }
    return refused(apply, error, this.context.redactor, this.adviceOnPorts(apply, error));
  }

  private curedBy({ declared, id, key }: Apply, error: ApiError): Change | undefined {
    const { definedBy = '', directives } = declared;
    const { message } = error;
    if (isForbidden(error)) return undefined;
    if (isSchemaMismatch(error) || failsValidation(error)) return this.changing.get(definedBy);

    const words = message.split(/[^\w.:-]+|:\s/).map((word) => word.replace(/[.:]$/, ''));
    const cure = words
      .flatMap((word) => this.changingByName.get(word) ?? [])
      .find(({ change }) => change.key !== key && mayCure(change, error, id.namespace))?.change;
    if (cure || isWebhookFailure(error)) return cure;
    const prerequisites = [definedBy, namespaceKey(id.namespace), ...directives.dependsOn.map(keyOf)];
    return prerequisites.map((one) => this.changing.get(one)).find((change) => change && change.action !== 'delete');
  }

  /** Pruning comes last, so a renamed Service meets its own port. */
  private adviceOnPorts({ id, body }: Apply, error: ApiError): string {
    if (!causesOf(error).some(({ message }) => message?.includes('port is already allocated'))) return '';
    const wanted = nodePortsOf(body);
    const holder = this.changes.find(
      ({ action, live }) => action === 'delete' && nodePortsOf(live).some((port) => wanted.includes(port)),
    );
    if (!holder) return '';
    return (
      `${nameOf(holder.id)} holds the port. It is due for pruning, which comes after everything is applied: ` +
      `remove ${holder.id.name} in one deploy, and add ${id.name} in the next.`
    );
  }
}
