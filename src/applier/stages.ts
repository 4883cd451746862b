import { holdsData } from '../kube/kinds.js';
import { UserError } from '../model/errors.js';
import { nameOf } from '../model/identity.js';
import { runsAfresh, runsIn, type HookPhase } from '../plan/applies/hooks.js';
import { isPlanned, type Apply } from '../plan/change.js';
import { companionsOf } from '../plan/order/companions.js';
import type { Step } from '../plan/order/order.js';
import { Rank, rankOf } from '../plan/order/rank.js';
import { Applier } from './apply.js';
import type { Execution } from './execution.js';
import { checkAfterFoundation } from './replan.js';
import { Scheduler } from './scheduler.js';
import { deleteAndWait } from './write.js';

/** By weight, then by name, then by kind, as Helm runs them. */
function compareHooks(a: Apply, b: Apply): number {
  const weightOf = ({ declared }: Apply): number => declared.directives.hook?.weight ?? 0;
  const byName = Number(a.id.name > b.id.name) - Number(a.id.name < b.id.name);
  return weightOf(a) - weightOf(b) || byName || rankOf(a.id) - rankOf(b.id);
}

/** Takes the declared objects through the stages of a run. Each stage runs what the earlier ones have left. */
export class Stages {
  private readonly scheduler: Scheduler;
  private readonly steps: Step[];
  private readonly hooks: Record<HookPhase, Apply[]>;

  constructor(private readonly execution: Execution) {
    const { applies, steps, isInstall } = execution.plan;
    const applier = new Applier(execution);
    this.scheduler = new Scheduler((step, turn) => applier.perform(step, turn));
    this.steps = [...steps.values()];
    const due = applies.filter((one) => one.declared.directives.hook && isPlanned(one) && !one.dormant);
    const dueIn = (phase: HookPhase): Apply[] =>
      due.filter(({ declared }) => runsIn(declared, phase, isInstall)).sort(compareHooks);
    this.hooks = { pre: dueIn('pre'), post: dueIn('post') };
  }

  async applyAll(): Promise<void> {
    const stages = [
      () => this.layFoundation(),
      () => this.runHooks('pre'),
      () => this.runAllBut(this.heldBackForPostHooks()),
      () => this.runHooks('post'),
      () => this.runAllBut(new Set()),
    ];
    this.execution.around.emit({ type: 'phase', phase: 'apply' });
    for (const stage of stages) if (!this.execution.hasFailed) await stage();
  }

  /** Namespaces and CRDs get a stage of their own only when something must come between them and the rest. */
  private async layFoundation(): Promise<void> {
    const { execution } = this;
    if (this.hooks.pre.length === 0 && !execution.plan.applies.some(({ check }) => check === 'deferred')) return;
    await this.run(this.steps.filter(({ rank }) => rank === Rank.foundation).map(({ key }) => key));
    await checkAfterFoundation(execution);
  }

  /** The post hooks, and what depends on one. */
  private heldBackForPostHooks(): Set<string> {
    const { pre, post } = this.hooks;
    const late = new Set(post.filter((hook) => runsAfresh(hook.declared) && !pre.includes(hook)).map(({ key }) => key));
    for (const { key, after } of late.size > 0 ? this.steps : [])
      if (after.some((edge) => late.has(edge.key))) late.add(key);
    return new Set([...late, ...post.map(({ key }) => key)]);
  }

  private async runAllBut(heldBack: Set<string>): Promise<void> {
    const keys = this.steps
      .map(({ key }) => key)
      .filter((key) => !heldBack.has(key) && !this.scheduler.hasStarted(key));
    if (keys.length === 0) return;
    const { pre, post } = this.hooks;
    const followsHooks = pre.length > 0 || (post.length > 0 && heldBack.size === 0);
    if (followsHooks) this.execution.around.emit({ type: 'phase', phase: 'apply' });
    await this.run(keys);
  }

  private async runHooks(phase: HookPhase): Promise<void> {
    const { execution, scheduler } = this;
    const { emit, ledger } = execution.around;
    const hooks = this.hooks[phase];
    if (hooks.length === 0) return;
    emit({ type: 'phase', phase: `${phase}-hooks` });
    const runsTwice = (hook: Apply): boolean => this.hooks.pre.includes(hook) && this.hooks.post.includes(hook);
    const runsAgain = (hook: Apply): boolean => phase === 'pre' && runsTwice(hook);
    if (phase === 'post') for (const { key } of hooks.filter(runsTwice)) scheduler.forget(key);

    const spent: Apply[] = [];
    for (const hook of hooks) {
      await this.run([hook.key], (apply) => companionsOf(apply, execution.plan.applies));
      const policy = hook.declared.directives.hook;
      if (execution.hasFailed ? policy?.deleteOnFailure : policy?.deleteOnSuccess) spent.push(hook);
      if (runsAgain(hook)) ledger.completed.delete(hook.key);
      if (execution.hasFailed) break;
    }
    // Only now, as a later hook may run under an earlier one's account.
    for (const hook of spent.toReversed())
      if ((await this.deleteHook(hook)) && (!runsAgain(hook) || execution.hasFailed)) ledger.entries.delete(hook.key);
  }

  /** Gives whether it is gone. A hook that stays behind is no reason to fail the deploy. */
  private async deleteHook({ id, key, declared }: Apply): Promise<boolean> {
    const { execution } = this;
    const { signal, emit } = execution.around;
    const object = execution.objects.get(key);
    if (!object || holdsData(id) || (await execution.plan.context.dataGuard.objectionTo(id, object))) return false;
    try {
      await deleteAndWait(declared.resource, object, execution);
      return true;
    } catch (error) {
      if (signal.aborted || !(error instanceof UserError)) throw error;
      emit({ type: 'warning', message: `The hook ${nameOf(id)} could not be deleted: ${error.message}` });
      return false;
    }
  }

  /** Runs these steps and their prerequisites, each with what `bringsAlong` gives, unless it has run before. */
  private run(keys: string[], bringsAlong?: (apply: Apply) => string[]): Promise<void> {
    const { plan, applies } = this.execution;
    const wanted = new Set(keys);
    const steps: Step[] = [];
    for (const key of wanted) {
      const [step, apply] = [plan.steps.get(key), applies.get(key)];
      if (!step || !apply || this.scheduler.hasStarted(key)) continue;
      steps.push(step);
      for (const edge of step.after) wanted.add(edge.key);
      for (const companion of bringsAlong?.(apply) ?? []) wanted.add(companion);
    }
    return this.scheduler.run(steps);
  }
}
