// Which workloads a deploy restarts, so that their pods read the configuration that it changes.
import type { RestartCause } from '../../inventory/inventory.js';
import { isCustom } from '../../kube/kinds.js';
import { podTemplatesOf, runsToCompletion } from '../../kube/pods.js';
import { rollsOut, whyGoesDown, whyStaysOld } from '../../kube/rollout.js';
import { groupBy } from '../../model/collections.js';
import { Annotation, nameOf, type KubeObject } from '../../model/object.js';
import { listed } from '../../model/text.js';

import { planObject } from '../apply/plan-object.js';
import { predictedObjectOf } from '../apply/predicted.js';
import { isHook, isPlanned, type Apply, type Change, type Update } from '../change.js';
import type { PlanContext } from '../context.js';
import { Rank, rankOf } from '../order/rank.js';
import { causeOf, changedReadsOf, configChangesIn, type ChangedRead } from './changed-keys.js';
import { hasPodTemplate, restartCountOf, RESTART_COUNT_FIELD } from './count.js';
import { isWatchedByReloader } from './reloader.js';
import { restartSelectorFor } from './selectors.js';

const REQUESTED: RestartCause = { reason: 'the input restart' };

/** Whether a new count on its pod template is all that it takes. An operator's own kind may or may not act on it. */
export function isRestartable(object: KubeObject): boolean {
  return (
    hasPodTemplate(object) && (rollsOut(object) || (isCustom(object) && !podTemplatesOf(object).some(runsToCompletion)))
  );
}

function changesTemplate({ diff }: Update): boolean {
  return diff.some(
    ({ op, path }) => op !== 'extra' && path.startsWith('spec.template') && path !== RESTART_COUNT_FIELD,
  );
}

/** The causes that an interrupted run left, unless it got as far as the restart, or not as far as the cause. */
function causesStillDue({ key, live }: Update, { inventory, live: objects }: PlanContext): RestartCause[] {
  const { count = 0, causes = [] } = inventory.restarts.get(key) ?? {};
  if (restartCountOf(live) >= count) return [];
  return causes.filter(({ unwritten }) => !unwritten || objects.versionOf(unwritten.key) !== unwritten.resourceVersion);
}

/** Why the workload is not restarted whatever has changed, with the remedy. */
function whyNoRestart(update: Update, after: KubeObject, { policy }: PlanContext): string | undefined {
  const { id, declared } = update;
  const { restartOnChange } = declared.options;
  if (!isRestartable(after)) return 'kapply cannot restart its kind. Delete its pods to restart them';
  if (restartSelectorFor(id, policy.restart)?.exempts) return 'the input restart exempts it';
  if (restartOnChange === false) return `it has ${Annotation.restartOnChange}: "false"`;
  if (restartOnChange) return undefined;
  const [staysOld, goesDown] = [whyStaysOld(after), whyGoesDown(after)];
  if (staysOld) return `${staysOld}. Delete its pods to restart them, or ${remedyFor(update)}`;
  if (goesDown) return `${goesDown}, so it would go down. To restart it, ${remedyFor(update)}`;
  return rollsOut(after)
    ? undefined
    : `kapply does not know how its kind rolls out. To restart it, ${remedyFor(update)}`;
}

function remedyFor({ id }: Update): string {
  return `add ${nameOf(id)} to the input restart, or annotate it ${Annotation.restartOnChange}: "true"`;
}

/** Why a change that the workload reads restarts nothing, with the remedy. */
function whyNotFor(read: ChangedRead, update: Update, after: KubeObject): string | undefined {
  if (read.change.type === 'delete')
    return 'that is pruned only after the rollout. Use the input restart in the next run';
  if (update.declared.options.restartOnChange || !isRestartable(after)) return undefined;
  if (isWatchedByReloader(after, read.object)) return 'it is left to Reloader';
  if (read.readOnce.length > 0) return undefined;
  return `the kubelet updates the files of a mounted volume. If the program reads them only at its start, ${remedyFor(update)}`;
}

interface Decision {
  causes: RestartCause[];
  warnings: string[];
}

function decide(update: Update, reads: ChangedRead[], context: PlanContext): Decision {
  const { id, body, declared } = update;
  const earlier = causesStillDue(update, context);
  const isRequested = restartSelectorFor(id, context.policy.restart)?.exempts === false && isRestartable(body);
  if (reads.length + earlier.length === 0 && !isRequested) return { causes: [], warnings: [] };

  const after = predictedObjectOf(update);
  const whyNone = isRequested ? undefined : whyNoRestart(update, after, context);
  const causes = [...(isRequested ? [REQUESTED] : []), ...(whyNone ? [] : earlier)];
  const missed = whyNone ? earlier.map(({ reason }) => ({ reason, why: whyNone, isLate: false })) : [];
  for (const read of reads) {
    const why = whyNotFor(read, update, after) ?? whyNone;
    const isLate = read.change.type === 'delete';
    if (why) missed.push({ reason: causeOf(read.read, read).reason, why, isLate });
    else causes.push(causeOf(declared.options.restartOnChange ? read.read : read.readOnce, read));
  }
  const getsNewPods = causes.length > 0 || (changesTemplate(update) && rollsOut(after) && !whyStaysOld(after));
  const warnings = missed
    .filter(({ isLate }) => isLate || !getsNewPods)
    .map(({ reason, why }) => `Its pods are not restarted for ${reason}, as ${why}.`);
  const staysOld = causes.length > 0 && whyStaysOld(after);
  if (staysOld) warnings.push(`Its pods are not restarted until its rollout goes on, as ${staysOld}.`);
  // Of two with one reason the earlier stays, as its write is known to have landed.
  return { causes: [...groupBy(causes, ({ reason }) => reason).values()].map(([first]) => first), warnings };
}

/** The message, followed by the cause of the workload's restart if it has one. */
export function withRestartCause(message: string, { restart }: Apply): string {
  const reasons = restart?.causes.map(({ reason }) => reason);
  return reasons ? `${message} It is restarted for ${listed(reasons, 10)}.`.trim() : message;
}

/**
 * Decides every restart from these changes, and plans each workload again whose restart that adds or removes.
 * Gives the applies in their order.
 */
export function withRestarts(
  applies: readonly Apply[],
  prunes: readonly Change[],
  context: PlanContext,
): Promise<Apply[]> {
  const configChanges = configChangesIn([...applies, ...prunes], context);
  const plan = async (apply: Apply): Promise<Apply> => {
    const { id, key, declared } = apply;
    if (apply.type !== 'update' || apply.action === 'create' || rankOf(id) !== Rank.workload || isHook(apply))
      return apply;
    const { causes, warnings } = decide(apply, changedReadsOf(apply, configChanges), context);
    const restart = causes.length > 0 ? { count: restartCountOf(apply.live) + 1, causes } : undefined;
    const isAsPlanned = context.restarts.get(key)?.count === restart?.count || !isPlanned(apply);
    context.restarts.set(key, restart);
    return { ...(isAsPlanned ? apply : await planObject(declared, context)), restart, restartWarnings: warnings };
  };
  return Promise.all(applies.map(plan));
}
