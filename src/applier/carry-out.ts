import { isChange } from '../model/result.js';
import { isPlanned, type Removal } from '../plan/change.js';
import { publicDigestOf } from '../plan/declare.js';
import type { Execution } from './execution.js';
import { forget, prune } from './prune.js';
import { Stages } from './stages.js';

/** Lists every object before it is created, so that a killed run leaves no orphan. Gives whether anything is to change. */
function record(execution: Execution): boolean {
  const { plan, around } = execution;
  const { entries, completed } = around.ledger;
  const sizeBefore = entries.size;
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

/**
 * Makes the plan's changes, all but the removals in `spared`. It resolves however the objects fare, and rejects only
 * when the run as a whole is stopped.
 */
export async function carryOut(execution: Execution, spared: ReadonlySet<Removal> = new Set()): Promise<void> {
  const { plan, around } = execution;
  for (const key of plan.forgotten) around.ledger.entries.delete(key);
  if (record(execution)) await around.store.save(around.ledger);

  const removals: Removal[] = [];
  for (const removal of plan.removals.filter((one) => !spared.has(one))) {
    if (removal.release === 'drop') forget(removal, execution);
    if (removal.release === 'drop' || removal.release === 'stay')
      execution.settle(removal, { status: 'done', message: removal.message });
    else removals.push(removal);
  }
  await prune(
    removals.filter(({ first }) => first),
    execution,
  );
  if (plan.applies.length > 0 && !execution.hasFailed) await new Stages(execution).applyAll();

  const due = removals.filter(({ first }) => !first);
  if (execution.hasFailed || due.length === 0) return;
  around.emit({ type: 'phase', phase: 'prune' });
  await prune(due, execution);
}
