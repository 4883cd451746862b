/** The action's outputs, by name. */
export const OUTPUTS: Record<string, string> = {
  result: '`succeeded`, `failed`, `timed-out`, `cancelled` or `rolled-back`.',
  changed: '`true` if the run changed the cluster or, for a plan, would. Otherwise `false`.',
  created: 'How many objects were created.',
  updated: 'How many objects were updated.',
  replaced: 'How many objects were deleted and created again.',
  deleted: 'How many objects were deleted.',
  unchanged: 'How many objects needed no change.',
  skipped: 'How many objects were skipped, invalid ones included.',
  failed: 'How many objects failed, timed-out ones included.',
  'plan-id': "Identifies the plan's changes. Hand it to `expect-plan`.",
  values: 'The input `outputs`, evaluated, as JSON.',
  'result-file': 'The path of a JSON file with every object, its action, status and diff.',
};
