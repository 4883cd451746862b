import { isPlanned, type Apply, type Create, type Update } from '../change.js';
import type { PlanContext } from '../context.js';
import { dryRun } from './dry-run.js';
import { planKeptField } from './kept-fields.js';
import { checkResize } from './resize.js';

/** Checks a drafted change: that the server accepts it, and that it then takes effect. */
export async function checkChange(drafted: Create | Update, context: PlanContext): Promise<Apply> {
  if (drafted.type === 'create' || !isPlanned(drafted)) return dryRun(drafted, context);
  return (await planKeptField(drafted, context)) ?? checkResize(await dryRun(drafted, context), context);
}
