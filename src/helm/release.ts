import type { Cluster } from '../cluster/api.js';
import { annotationOf, apiVersionOf, type KubeObject } from '../model/object.js';
import type { ChartContext } from './chart.js';
import { HelmAnnotation } from './hooks.js';

/** Whether Helm installed the object, so that deploying it takes a release over. */
export function isFromHelmRelease(live: KubeObject | undefined): boolean {
  return live !== undefined && Boolean(annotationOf(live, HelmAnnotation.releaseName));
}

export async function readChartContext(
  cluster: Cluster,
  { release, namespace }: Pick<ChartContext, 'release' | 'namespace'>,
  state: Promise<{ isUpgrade: boolean }>,
): Promise<ChartContext> {
  const [{ resources }, kubeVersion, kubeconfig, { isUpgrade }] = await Promise.all([
    cluster.discover(),
    cluster.version(),
    cluster.kubeconfig(),
    state,
  ]);
  const apiVersions = resources.flatMap((one) => [apiVersionOf(one), `${apiVersionOf(one)}/${one.kind}`]);
  return { release, namespace, isUpgrade, kubeVersion, kubeconfig, apiVersions: [...new Set(apiVersions)] };
}
