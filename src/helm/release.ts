import type { Address, Cluster } from '../cluster/api.js';
import { ignoring, isRejection } from '../kube/errors.js';
import { annotationOf, idOf, type KubeObject, type ObjectId } from '../model/object.js';
import { HelmAnnotation } from './hooks.js';

/** The release that Helm has annotated the object with. Hooks and the files of `crds/` get no such annotations. */
export function releaseOf(live: KubeObject): Address | undefined {
  const name = annotationOf(live, HelmAnnotation.releaseName);
  const namespace = annotationOf(live, HelmAnnotation.releaseNamespace) ?? live.metadata.namespace ?? '';
  return name ? { name, namespace } : undefined;
}

/** Helm's own test, before it adopts or deletes an object: https://github.com/helm/helm/blob/main/pkg/action/validate.go */
export function belongsToRelease(live: KubeObject, release: Address | undefined): boolean {
  const owner = releaseOf(live);
  const isManaged = live.metadata.labels?.['app.kubernetes.io/managed-by'] === 'Helm';
  return isManaged && owner !== undefined && owner.name === release?.name && owner.namespace === release.namespace;
}

export function describeRelease({ namespace, name }: Address): string {
  return `Helm release ${namespace}/${name}`;
}

/** Whether a release has one of these objects. One that `helm uninstall` would have left behind does not count. */
export async function isAnyInstalledByHelm(
  objects: KubeObject[],
  namespace: string,
  cluster: Cluster,
): Promise<boolean> {
  const discovery = await cluster.discover();
  const isInstalled = async (id: ObjectId): Promise<boolean> => {
    const resource = discovery.find(id.group, id.kind);
    const address = { name: id.name, namespace: id.namespace || namespace };
    const live = resource && (await cluster.get(resource, address).catch(ignoring(isRejection)));
    return Boolean(live && releaseOf(live) && !annotationOf(live, HelmAnnotation.resourcePolicy));
  };
  return (await Promise.all(objects.map(idOf).map(isInstalled))).includes(true);
}
