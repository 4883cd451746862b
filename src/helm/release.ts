import type { Cluster } from '../cluster/api.js';
import { ignoring } from '../kube/errors.js';
import { SECRETS } from '../kube/kinds.js';
import { annotationOf, apiVersionOf, type KubeObject } from '../model/object.js';
import type { ChartContext } from './chart.js';
import { HelmAnnotation } from './hooks.js';

/** Whether Helm installed the object, so that deploying it takes a release over. */
export function isFromHelmRelease(live: KubeObject | undefined): boolean {
  return live !== undefined && Boolean(annotationOf(live, HelmAnnotation.releaseName));
}

/** A first deploy is an upgrade all the same when Helm has a record of the release. */
export async function readChartContext(
  cluster: Cluster,
  { release, namespace }: Pick<ChartContext, 'release' | 'namespace'>,
  isFirstDeploy: Promise<boolean | undefined>,
): Promise<ChartContext> {
  const [{ resources }, kubeVersion, kubeconfig, isFirst] = await Promise.all([
    cluster.discover(),
    cluster.version(),
    cluster.kubeconfig(),
    isFirstDeploy,
  ]);
  const records = { namespace, labelSelector: `owner=helm,name=${release}`, metadataOnly: true };
  const isUpgrade = !isFirst || Boolean((await cluster.list(SECRETS, records).catch(ignoring(403)))?.items.length);
  const apiVersions = resources.flatMap((one) => [apiVersionOf(one), `${apiVersionOf(one)}/${one.kind}`]);
  return { release, namespace, isUpgrade, kubeVersion, kubeconfig, apiVersions: [...new Set(apiVersions)] };
}
