// Which documents of the revision a deploy must write.
import { isStored, type Document } from '../inventory/revisions.js';
import type { Notice } from '../model/events.js';
import type { PlanContext } from './context.js';
import { warningsOnDeleteHooks } from './delete-hooks/warnings.js';

export async function planDocuments(context: PlanContext): Promise<{ changes: Document[]; warnings: Notice[] }> {
  const { policy, release, deleteHooks } = context;
  if (!policy.makesRevision) return { changes: [], warnings: [] };
  const documents: Document[] = [{ name: 'deleteHooks', content: deleteHooks }];
  if (!policy.isPreview) documents.push({ name: 'generated', content: release?.generated });
  const stored = await Promise.all(documents.map((document) => isStored(document, context.inventory, context.cluster)));
  const changes = documents.filter((_, index) => !stored[index]);
  const areHooksStored = !changes.some(({ name }) => name === 'deleteHooks');
  const warnings = deleteHooks ? await warningsOnDeleteHooks(deleteHooks, { isStored: areHooksStored }, context) : [];
  return { changes, warnings };
}
