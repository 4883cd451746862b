import { ONLY_IF_ABSENT } from '../cluster/api.js';
import { hasCode, isRejection } from '../kube/errors.js';
import type { Resource } from '../kube/resources.js';
import { UserError } from '../model/errors.js';
import { withValue } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import { isChange } from '../model/result.js';
import { draft } from '../plan/applies/draft.js';
import { isPlanned, type Apply } from '../plan/change.js';
import { describeRefusal } from '../plan/refusals.js';
import { Managers } from '../ssa/managers.js';
import { Setback, type Execution } from './execution.js';
import { Patience, timeoutOf } from './patience.js';

/** A busy controller can win every race. After so many, the last read has to do. */
const MOST_CONFLICTS = 6;

/** Deletes that very object and waits until its name is free. */
export async function deleteAndWait(
  resource: Resource,
  live: KubeObject,
  { cluster, waiter, settings }: Execution,
): Promise<void> {
  const { namespace = '', name, uid = '' } = live.metadata;
  const terminating = await cluster.delete(resource, { namespace, name, uid });
  const verdict = terminating && (await waiter.gone(resource, terminating, { timeout: settings.pruneTimeout }));
  if (verdict && verdict.status !== 'done') throw new Setback(verdict);
}

/** The write succeeds only if the object is still as it was planned from: absent, or of that version. */
async function send(
  { declared, id, body, live, handover }: Apply,
  insist: boolean,
  { cluster }: Execution,
): Promise<KubeObject> {
  const { resource } = declared;
  let version = live ? live.metadata.resourceVersion : ONLY_IF_ABSENT;
  if (live && handover) {
    const { metadata } = await cluster.patch(resource, id, [
      { op: 'replace', path: '/metadata/resourceVersion', value: version },
      { op: 'add', path: '/metadata/managedFields', value: new Managers(live).entriesAfter(handover) },
    ]);
    version = metadata.resourceVersion;
  }
  const conditional = withValue(body, ['metadata', 'resourceVersion'], live && insist ? undefined : version);
  return (await cluster.apply(resource, conditional, { force: true })).object;
}

/** After a conflict: ownership, autoscaling and placeholders are decided again from what is there now. */
async function redraft({ declared, id, key, amendments }: Apply, { plan }: Execution): Promise<Apply> {
  const live = await plan.context.live.readAfresh({ id, key, resource: declared.resource });
  const apply = await draft(declared, live, plan.context, amendments);
  if (!isPlanned(apply)) throw new UserError(`It changed after the plan was made. ${apply.message}`);
  return apply;
}

/** Makes the change, and gives the object as the server then has it. */
export async function write(planned: Apply, execution: Execution, stepAside: () => void): Promise<KubeObject> {
  const { declared, key } = planned;
  const patience = new Patience(execution);
  let apply = planned;
  let before = planned.action === 'create' ? undefined : planned.live;
  await execution.waiter.prepare(declared.resource, planned.body);
  execution.untried.delete(key);

  for (let conflicts = 0; ;) {
    try {
      if (apply.live && apply.action === 'replace') {
        await deleteAndWait(declared.resource, apply.live, execution);
        execution.wrote(planned, before);
        apply = { ...apply, live: undefined, body: apply.wholeBody };
      }
      const object =
        apply.live && !apply.needsWrite ? apply.live : await send(apply, conflicts >= MOST_CONFLICTS, execution);
      if (isChange(planned) && !execution.writes.has(key)) execution.wrote(planned, before);
      return object;
    } catch (error) {
      const isRace = hasCode(error, 409) || (hasCode(error, 404) && apply.handover !== undefined);
      if (isRace && conflicts++ < 2 * MOST_CONFLICTS) {
        apply = await redraft(apply, execution);
        if (apply.adopted) before ??= apply.live;
      } else if (!(await patience.outlastsWebhook(error, planned, timeoutOf(planned, execution), stepAside))) {
        if (await patience.outlastsLag(error, planned)) continue;
        throw isRejection(error)
          ? new UserError(describeRefusal(error, planned, execution.plan.context.redactor))
          : error;
      }
    }
  }
}
