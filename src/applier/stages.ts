import { groupBy } from '../model/collections.js';
import { keyOf } from '../model/identity.js';
import { isPlanned, type Apply } from '../plan/change.js';
import { runsIn, type HookPhase } from '../plan/hooks.js';
import { holdsData, Rank } from '../plan/kinds.js';
import type { Step } from '../plan/order.js';
import { isBinding, serviceAccountKeysOf } from '../plan/references.js';
import { Applier } from './apply.js';
import type { Execution } from './execution.js';
import { checkAfterFoundation } from './replan.js';
import { Scheduler } from './scheduler.js';
import { deleteAndWait } from './write.js';

/** Takes the declared objects through the stages of a run. Each stage runs what the earlier ones have left. */
export class Stages {
  private readonly scheduler: Scheduler;

  constructor(private readonly execution: Execution) {
    const applier = new Applier(execution);
    this.scheduler = new Scheduler((step, turn) => applier.perform(step, turn));
  }

  async applyAll(): Promise<void> {
    const { execution } = this;
    const { plan, around } = execution;
    const steps = [...plan.steps.values()];
    const [before, after] = [this.hooksOf('pre'), this.hooksOf('post')];
    around.emit({ type: 'phase', phase: 'apply' });
    if (before.length > 0 || plan.applies.some(({ check }) => check === 'deferred')) {
      await this.runWithPrerequisites(steps.filter(({ rank }) => rank === Rank.foundation).map(({ key }) => key));
      await checkAfterFoundation(execution);
      if (execution.hasFailed) return;
    }
    await this.runHooks('pre', before);
    if (execution.hasFailed) return;

    if (before.length > 0) around.emit({ type: 'phase', phase: 'apply' });
    const hooks = new Set([...before, ...after].map(({ key }) => key));
    await this.runWithPrerequisites(steps.map(({ key }) => key).filter((key) => !hooks.has(key)));
    if (!execution.hasFailed) await this.runHooks('post', after);
  }

  /** By weight, then by name, as Helm runs them. */
  private hooksOf(phase: HookPhase): Apply[] {
    const { applies, isInstall } = this.execution.plan;
    const weightOf = ({ declared }: Apply): number => declared.directives.hook?.weight ?? 0;
    return applies
      .filter((apply) => isPlanned(apply) && !apply.dormant && runsIn(apply.declared, phase, isInstall))
      .sort((a, b) => weightOf(a) - weightOf(b) || Number(a.id.name > b.id.name) - Number(a.id.name < b.id.name));
  }

  private async runHooks(phase: HookPhase, hooks: Apply[]): Promise<void> {
    const { execution } = this;
    if (hooks.length > 0) execution.around.emit({ type: 'phase', phase: `${phase}-hooks` });
    const finished: Apply[] = [];
    for (const hook of hooks) {
      const step = execution.plan.steps.get(hook.key);
      const ranBefore = phase === 'post' && runsIn(hook.declared, 'pre', execution.plan.isInstall);
      await (step && ranBefore
        ? this.scheduler.run([step])
        : this.runWithPrerequisites([hook.key, ...this.bindingsFor(hook)]));
      if (execution.hasFailed) {
        execution.around.ledger.completed.delete(hook.key);
        if (hook.declared.directives.hook?.deleteOnFailure) await this.deleteHook(hook);
        break;
      }
      finished.push(hook);
    }
    // Only now, as a later hook may run under an earlier one's account.
    for (const hook of finished.toReversed())
      if (hook.declared.directives.hook?.deleteOnSuccess) await this.deleteHook(hook);
  }

  private async deleteHook({ id, key, declared }: Apply): Promise<void> {
    const { execution } = this;
    const object = execution.objects.get(key);
    if (!object || holdsData(id) || (await execution.plan.context.dataGuard.objectionTo(id, object))) return;
    await deleteAndWait(declared.resource, object, execution);
    execution.around.ledger.entries.delete(key);
  }

  /** A pod needs the rights of its account, and a binding points to the account, not the other way round. */
  private bindingsFor({ id, key }: Apply): string[] {
    const { applies, steps } = this.execution.plan;
    const grants = applies
      .filter((apply) => isBinding(apply.id))
      .flatMap((binding) => serviceAccountKeysOf(binding.body).map((account) => ({ account, binding })));
    const byAccount = groupBy(grants, ({ account }) => account);
    const needs =
      steps
        .get(key)
        ?.after.map((edge) => edge.key)
        .filter((need) => byAccount.has(need)) ?? [];
    const accounts =
      needs.length > 0
        ? needs
        : [keyOf({ group: '', kind: 'ServiceAccount', namespace: id.namespace, name: 'default' })];
    return accounts.flatMap((account) => byAccount.get(account)?.map(({ binding }) => binding.key) ?? []);
  }

  private runWithPrerequisites(keys: string[]): Promise<void> {
    const wanted = new Set(keys);
    const steps: Step[] = [];
    for (const key of wanted) {
      const step = this.execution.plan.steps.get(key);
      if (!step || this.scheduler.hasStarted(key)) continue;
      steps.push(step);
      for (const edge of step.after) wanted.add(edge.key);
    }
    return this.scheduler.run(steps);
  }
}
