import type { Address } from '../cluster/api.js';
import { annotationOf, type KubeObject } from '../model/object.js';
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

/** Whether Helm installed the object, so that deploying it takes a release over. */
export function isFromHelmRelease(live: KubeObject | undefined): boolean {
  return live !== undefined && releaseOf(live) !== undefined;
}
