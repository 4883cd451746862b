/** The field manager of everything that kapply writes. */
export const FIELD_MANAGER = 'kapply';

export const Label = {
  /** On the inventory: its ID, as cli-utils has it. */
  inventoryId: 'cli-utils.sigs.k8s.io/inventory-id',
  /** On each object, so that one list or watch finds them all. */
  inventory: 'kapply.dev/inventory',
} as const;

export const Annotation = {
  owner: 'config.k8s.io/owning-inventory',
  dependsOn: 'config.kubernetes.io/depends-on',
  mutation: 'config.kubernetes.io/apply-time-mutation',
  localConfig: 'config.kubernetes.io/local-config',
  onRemove: 'cli-utils.sigs.k8s.io/on-remove',
  deletion: 'client.lifecycle.config.k8s.io/deletion',
  lastApplied: 'kubectl.kubernetes.io/last-applied-configuration',
  hook: 'kapply.dev/hook',
  wait: 'kapply.dev/wait',
  timeout: 'kapply.dev/timeout',
  ignore: 'kapply.dev/ignore',
  substitute: 'kapply.dev/substitute',
  count: 'kapply.dev/count',
  reconcilePeriod: 'kapply.dev/reconcile-period',
  digest: 'kapply.dev/digest',
  secretFields: 'kapply.dev/secret-fields',
  createdFor: 'kapply.dev/created-for',
} as const;

/** The entries of an annotation that is a list with commas. */
export function commaSeparated(text: string | undefined): string[] {
  return (text?.split(',') ?? []).map((entry) => entry.trim()).filter(Boolean);
}
