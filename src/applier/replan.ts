import { isWebhookFailure } from '../kube/errors.js';
import { UserError } from '../model/errors.js';
import { planDueHook } from '../plan/applies/hooks.js';
import { Judge } from '../plan/applies/judge.js';
import { planObject } from '../plan/applies/plan-object.js';
import { lookupIn, resolve } from '../plan/applies/values.js';
import { isPlanned, type Apply, type Declared } from '../plan/change.js';
import { Rank } from '../plan/order/rank.js';
import { refused } from '../plan/refusals.js';
import { reportOf } from '../plan/report.js';
import { Setback, type Execution } from './execution.js';
import { Patience } from './patience.js';

/** Plans an object again now that its CRD, its Namespace or whatever else it waited for is in effect. */
async function planAgain(earlier: Apply, declared: Declared, execution: Execution): Promise<Apply> {
  const { context } = execution.plan;
  const served = { ...declared, servedAs: declared.resource };
  const patience = new Patience(execution);
  for (;;) {
    if (earlier.action !== 'create' || earlier.live || execution.writes.has(declared.key))
      context.live.forget(declared.key);
    const apply = {
      ...(await (declared.directives.hook ? planDueHook : planObject)(served, context)),
      awaits: earlier.awaits,
    };
    if (!(await patience.outlastsLag(apply.refusal, apply))) return apply;
  }
}

function checkStillWithinPlan(earlier: Apply, apply: Apply, { around, settings }: Execution): void {
  const isNewDeletion = apply.action === 'replace' && earlier.action !== 'replace' && !apply.declared.directives.hook;
  if (isNewDeletion && (around.approved || settings.maxDeletes !== undefined)) {
    throw new UserError('It turns out to need replacing, which the plan could not foresee. Plan again.');
  }
}

function announce(earlier: Apply, applies: Apply[], { around }: Execution): void {
  const isSameCreation =
    earlier.action === 'create' && applies[0]?.action === 'create' && !earlier.declared.manifest.pending;
  if (!isSameCreation || applies.some((apply) => !isPlanned(apply))) {
    around.emit({ type: 'replanned', id: earlier.id, objects: applies.map(reportOf) });
  }
}

/** What can be checked once the Namespaces and CRDs are in effect is checked before anything else is written. */
export async function checkAfterFoundation(execution: Execution): Promise<void> {
  const { plan, applies } = execution;
  const isFoundation = (key: string): boolean => plan.steps.get(key)?.rank === Rank.foundation;
  const waitsForFoundationAlone = ({ key, check, declared, live, awaits }: Apply): boolean =>
    check === 'deferred' &&
    !declared.manifest.pending &&
    !live?.metadata.deletionTimestamp &&
    (!awaits || isFoundation(awaits)) &&
    !execution.statusOf(key) &&
    plan.steps
      .get(key)
      ?.after.every(
        (edge) => !isFoundation(edge.key) || ['ready', 'done'].includes(execution.statusOf(edge.key) ?? ''),
      ) === true;

  const judge = new Judge([...plan.applies.filter(({ key }) => !isFoundation(key)), ...plan.removals], plan.context);
  await Promise.all(
    plan.applies.filter(waitsForFoundationAlone).map(async (earlier) => {
      const apply = judge.decide(await planAgain(earlier, earlier.declared, execution));
      if (apply.action === 'replace' && earlier.action !== 'replace') return;
      applies.set(apply.key, apply);
      announce(earlier, [apply], execution);
      if (!isPlanned(apply)) execution.settle(apply, apply);
    }),
  );
}

function instancesOf({ declared, id }: Apply, { plan, sources, objects }: Execution): Declared[] {
  if (!declared.manifest.pending) return [declared];
  const { declarations } = plan;
  const rejectedBefore = declarations.rejected.length;
  const lookup = lookupIn(sources, id.namespace, (key) => objects.get(key));
  const instances = resolve(declared, lookup, declarations);
  const [rejection] = declarations.rejected.splice(rejectedBefore);
  if (rejection) throw new UserError(rejection.message);
  return instances;
}

/** Plans a deferred change again when its turn has come. One with an unknown count may become any number. */
export async function planAtTurn(earlier: Apply, execution: Execution): Promise<Apply[]> {
  const { declared, live } = earlier;
  const { waiter, settings, plan } = execution;
  if (live?.metadata.deletionTimestamp) {
    const verdict = await waiter.gone(declared.resource, live, { timeout: settings.pruneTimeout });
    if (verdict.status !== 'done') throw new Setback(verdict);
  }
  const applies = await Promise.all(
    instancesOf(earlier, execution).map(async (instance) => {
      const apply = await planAgain(earlier, instance, execution);
      // The write itself asks such a webhook, for as long as it takes.
      const objection = isPlanned(apply) && !isWebhookFailure(apply.refusal) && apply.refusal;
      const { status, message } = objection ? refused(apply, objection, plan.context.redactor) : apply;
      if (status !== 'planned') throw new UserError(message);
      checkStillWithinPlan(earlier, apply, execution);
      return apply;
    }),
  );
  // The second run of a hook in one deploy is still the change that was planned.
  if (!execution.statusOf(earlier.key)) announce(earlier, applies, execution);
  for (const apply of applies) {
    if (!execution.applies.has(apply.key)) execution.sources.add(apply);
    execution.applies.set(apply.key, apply);
  }
  return applies;
}
