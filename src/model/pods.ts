import { at, isList, isRecord, listAt, textAt, type JsonRecord, type Path } from './json.js';
import type { KubeObject } from './object.js';

export interface PodSpecAt {
  path: Path;
  spec: JsonRecord;
}

/** Every pod spec in an object, found by shape so that custom resources count too. */
export function podSpecsOf(object: KubeObject): PodSpecAt[] {
  const found: PodSpecAt[] = [];
  const search = (value: unknown, path: Path): void => {
    if (typeof value !== 'object' || value === null) return;
    if (isRecord(value) && (isList(value.containers) || isList(value.initContainers))) {
      found.push({ path, spec: value });
      return;
    }
    for (const [step, child] of isList(value) ? value.entries() : Object.entries(value)) search(child, [...path, step]);
  };
  if (object.kind === 'PodTemplate') search(object.template, ['template']);
  else if (object.kind !== 'CustomResourceDefinition') search(object.spec, ['spec']);
  return found;
}

export function containersOf(podSpec: unknown): unknown[] {
  return [...listAt(podSpec, 'initContainers'), ...listAt(podSpec, 'containers')];
}

/** An object of the core group, in the pod's namespace, that a pod uses. */
export interface PodReference {
  kind: 'ConfigMap' | 'Secret' | 'ServiceAccount' | 'PersistentVolumeClaim';
  name: string;
  optional: boolean;
}

export function referencesOf(podSpec: unknown): PodReference[] {
  const found: PodReference[] = [];
  const add = (kind: PodReference['kind'], holder: unknown, nameField = 'name'): void => {
    const name = textAt(holder, nameField);
    if (name) found.push({ kind, name, optional: at(holder, 'optional') === true });
  };
  add('ServiceAccount', podSpec, at(podSpec, 'serviceAccountName') ? 'serviceAccountName' : 'serviceAccount');
  for (const secret of listAt(podSpec, 'imagePullSecrets')) add('Secret', secret);
  for (const volume of listAt(podSpec, 'volumes')) {
    add('PersistentVolumeClaim', at(volume, 'persistentVolumeClaim'), 'claimName');
    add('Secret', at(volume, 'secret'), 'secretName');
    add('Secret', at(volume, 'csi', 'nodePublishSecretRef'));
    add('ConfigMap', at(volume, 'configMap'));
    for (const source of listAt(volume, 'projected', 'sources')) {
      add('Secret', at(source, 'secret'));
      add('ConfigMap', at(source, 'configMap'));
    }
  }
  for (const container of containersOf(podSpec)) {
    for (const source of listAt(container, 'envFrom')) {
      add('Secret', at(source, 'secretRef'));
      add('ConfigMap', at(source, 'configMapRef'));
    }
    for (const variable of listAt(container, 'env')) {
      add('Secret', at(variable, 'valueFrom', 'secretKeyRef'));
      add('ConfigMap', at(variable, 'valueFrom', 'configMapKeyRef'));
    }
  }
  return found;
}
