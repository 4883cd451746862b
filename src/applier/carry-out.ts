import { isChange } from '../model/result.js';
import { isPlanned, type Removal } from '../plan/change.js';
import { publicDigestOf } from '../plan/declaring/declare.js';
import { reportOf } from '../plan/report.js';
import { spareForUnapplied } from '../plan/removals/unapplied.js';
import type { Execution } from './execution.js';
import { forget, prune } from './prune.js';
import { Stages } from './stages.js';

/** Lists every object before it is created, so that a killed run leaves no orphan. Gives whether anything is to change. */
function record(execution: Execution): boolean {
  const { plan, around } = execution;
  const { entries, completed } = around.ledger;
  const sizeBefore = entries.size;
  // Taking over a Helm release erases the marks that tell it from an install, so a second attempt could not.
  if (!plan.isInstall) around.ledger.history.installing = undefined;
  for (const apply of plan.applies.filter(isPlanned)) {
    const { id, key, declared, dormant, live } = apply;
    const { hook } = declared.directives;
    // An upgrade hook has nothing to do after the install, until something changes.
    if (dormant && hook) completed.set(key, publicDigestOf(declared));
    if (dormant || declared.manifest.pending?.countUnknown) continue;
    if (hook || isChange(apply)) completed.delete(key);
    if (!entries.has(key) && (!live || apply.adopted)) execution.untried.add(key);
    entries.set(key, id);
  }
  const willWrite = plan.applies.some((apply) => isPlanned(apply) && (apply.needsWrite || isChange(apply)));
  return willWrite || entries.size > sizeBefore || plan.removals.some(isChange);
}

/** Takes out of the inventory what is known to be gone or let go, and what is known never to have been created. */
export function closeLedger(execution: Execution): void {
  const { plan, around, untried } = execution;
  for (const key of untried) around.ledger.entries.delete(key);
  if (plan.context.partial) return;
  const named = new Set([...execution.applies.keys(), ...plan.rejected.map(({ key }) => key)]);
  for (const key of around.ledger.completed.keys()) {
    if (!named.has(key) && !around.ledger.entries.has(key) && !plan.declarations.hasUnidentified)
      around.ledger.completed.delete(key);
  }
}

/** Settles the leftovers that need no request, and gives the others. */
function settleUntouched(removals: Removal[], execution: Execution): Removal[] {
  const isUntouched = ({ release }: Removal): boolean => release === 'drop' || release === 'stay';
  for (const removal of removals.filter(isUntouched)) {
    if (removal.release === 'drop') forget(removal, execution);
    execution.settle(removal, { status: 'done', message: removal.message });
  }
  return removals.filter((removal) => !isUntouched(removal));
}

/** Under SkipInvalid, an object whose check was deferred can have proved invalid since the plan was made. */
async function stillDue(removals: Removal[], execution: Execution): Promise<Removal[]> {
  const { plan, applies, around } = execution;
  const unapplied = [...applies.values()].filter(
    (apply) => plan.steps.has(apply.key) && (!isPlanned(apply) || execution.statusOf(apply.key) === 'skipped'),
  );
  const decided = await spareForUnapplied(removals, unapplied, plan.context);
  for (const removal of decided.filter((one, index) => one !== removals[index]))
    around.emit({ type: 'replanned', id: removal.id, objects: [reportOf(removal)] });
  return settleUntouched(decided, execution);
}

/**
 * Makes the plan's changes, all but the removals in `spared`. It resolves however the objects fare, and rejects only
 * when the run as a whole is stopped.
 */
export async function carryOut(execution: Execution, spared: ReadonlySet<Removal> = new Set()): Promise<void> {
  const { plan, around } = execution;
  for (const key of plan.forgotten) around.ledger.entries.delete(key);
  if (record(execution)) await around.store.save(around.ledger);

  const removals = settleUntouched(
    plan.removals.filter((removal) => !spared.has(removal)),
    execution,
  );
  await prune(
    removals.filter(({ first }) => first),
    execution,
  );
  if (plan.applies.length > 0 && !execution.hasFailed) await new Stages(execution).applyAll();
  if (execution.hasFailed) return;

  const due = await stillDue(
    removals.filter(({ first }) => !first),
    execution,
  );
  if (due.length === 0) return;
  around.emit({ type: 'phase', phase: 'prune' });
  await prune(due, execution);
}
