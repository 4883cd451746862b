import type { Command } from '../model/settings.js';

export const COMMANDS: Record<Command, { description: string; writes: boolean; needsManifests: boolean }> = {
  plan: {
    description: 'Validates, and shows what `apply` would do, field by field.',
    writes: false,
    needsManifests: true,
  },
  apply: {
    description: 'Validates, applies, waits for health, prunes, and waits for deletion.',
    writes: true,
    needsManifests: true,
  },
  destroy: {
    description: 'Deletes what the inventory holds in reverse order, then the inventory.',
    writes: true,
    needsManifests: false,
  },
  'plan-destroy': { description: 'Shows what `destroy` would do.', writes: false, needsManifests: false },
  status: {
    description:
      "Shows each object's health, the last run and, given manifests, drift. Fails if health or drift is bad.",
    writes: false,
    needsManifests: false,
  },
  reconcile: {
    description: 'Repairs drift. Refuses manifests other than those last applied.',
    writes: true,
    needsManifests: true,
  },
};

/** What to do in place of a command that other deploy tools have. */
export const FOREIGN_COMMANDS: [RegExp, string][] = [
  [/^(diff|preview|validate)$/, 'Did you mean plan?'],
  [/^(deploy|install|upgrade|sync)$/, 'Did you mean apply?'],
  [/^(delete|uninstall|remove)$/, 'Did you mean destroy?'],
  [/^(rollback|undo)$/, 'To go back, apply the old manifests. To undo a deploy as it fails, set rollback: true.'],
];

/** The action's command when the input is not set. */
export const COMMAND_BY_EVENT = new Map<string, Command>([
  ['pull_request', 'plan'],
  ['merge_group', 'plan'],
  ['push', 'apply'],
  ['workflow_dispatch', 'apply'],
  ['release', 'apply'],
]);
