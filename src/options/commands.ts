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

/** The action's command when the input is not set. */
export const COMMAND_BY_EVENT = new Map<string, Command>([
  ['pull_request', 'plan'],
  ['merge_group', 'plan'],
  ['push', 'apply'],
  ['workflow_dispatch', 'apply'],
  ['release', 'apply'],
]);
