// Declared fields that someone else has changed since this run applied the object, or found it as declared.
import type { KubeObject } from '../../model/object.js';
import type { FieldChange } from '../../model/report.js';
import type { Apply } from '../change.js';
import type { PlanContext } from '../context.js';
import { draft } from './draft.js';
import { dryRun } from './dry-run.js';

/** An edit takes the field from kapply, or removes it. What a webhook made of kapply's own value does neither. */
function editsIn({ diff }: Apply): FieldChange[] {
  return diff.filter(({ op, manager }) => op === 'add' || (op === 'change' && manager !== undefined));
}

export async function editsTo(applied: Apply, live: KubeObject, context: PlanContext): Promise<FieldChange[]> {
  const { declared, corrections } = applied;
  const drafted = await draft({ ...declared, servedAs: declared.resource }, live, context, corrections);
  if (drafted.action !== 'update' || editsIn(drafted).length === 0) return [];
  // The server may drop or rewrite a declared value, which the draft cannot know.
  const checked = await dryRun(drafted, context);
  return editsIn(checked.type === 'update' ? checked : drafted);
}
