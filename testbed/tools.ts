export function toolsFolder(): string {
  const folder = process.env.KUBEBUILDER_ASSETS;
  if (!folder) throw new Error('Set KUBEBUILDER_ASSETS.');
  return folder;
}
