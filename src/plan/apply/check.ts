import { grownTemplatesOf } from '../../kube/volumes.js';
import { isPlanned, type Apply, type Create, type Update } from '../change.js';
import type { PlanContext } from '../context.js';
import { checkDroppedFields } from './dropped-fields.js';
import { dryRun } from './dry-run.js';
import { planGrowth, withFateOfPvcs } from './growth.js';
import { planKeptField } from './kept-fields.js';
import { checkResize } from './resize.js';

async function checkUpdate(update: Update, context: PlanContext): Promise<Apply> {
  const sizes = grownTemplatesOf(update.live, update.body);
  if (sizes.size > 0) return planGrowth(update, sizes, context);
  return (await planKeptField(update, context)) ?? checkResize(await dryRun(update, context), context);
}

/** Checks a drafted change: that the server accepts it, and that it then takes effect. */
export async function checkChange(drafted: Create | Update, context: PlanContext): Promise<Apply> {
  if (drafted.type === 'create' || !isPlanned(drafted)) return dryRun(drafted, context);
  // There is nothing on the server to hold a dry run against.
  if (context.live.isBackup(drafted.key)) return drafted;
  return withFateOfPvcs(checkDroppedFields(await checkUpdate(drafted, context)), context);
}
