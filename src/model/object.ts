import type { V1ManagedFieldsEntry, V1ObjectMeta, V1OwnerReference } from '@kubernetes/client-node';
import { Annotation, FIELD_MANAGER } from './annotations.js';
import type { JsonRecord } from './json.js';

/** A model of the Kubernetes client as JSON has it: times are text, and any field may be absent. */
export type Plain<T> = T extends Date
  ? string
  : T extends (infer Item)[]
    ? Plain<Item>[]
    : T extends object
      ? { [Key in keyof T]?: Plain<T[Key]> }
      : T;

export type OwnerReference = Plain<V1OwnerReference> & Pick<V1OwnerReference, 'apiVersion' | 'kind' | 'name' | 'uid'>;

/** The `fieldsV1` tree: `f:name` for a key, `k:{…}` or `v:…` for a list item, `.` for the node itself. */
export interface FieldSet {
  [step: string]: FieldSet;
}

export interface ManagedFieldsEntry extends Plain<V1ManagedFieldsEntry> {
  fieldsV1?: FieldSet;
}

interface ObjectMeta extends Plain<V1ObjectMeta> {
  name: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFieldsEntry[];
}

/** A Kubernetes object as plain JSON. Treat it as immutable: copies share their parts. */
export interface KubeObject extends JsonRecord {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

export function annotationOf(object: KubeObject, name: string): string | undefined {
  return object.metadata.annotations?.[name];
}

export function isOurEntry({ manager, operation, subresource }: ManagedFieldsEntry): boolean {
  return manager === FIELD_MANAGER && operation === 'Apply' && !subresource;
}

export function isSecret(object: Pick<KubeObject, 'apiVersion' | 'kind'>): boolean {
  return object.kind === 'Secret' && object.apiVersion === 'v1';
}

/** The fields that a live object remembers as secret, each as its steps. A damaged annotation covers the whole object. */
export function storedSecretFields(live: KubeObject | undefined): string[][] {
  const text = live && annotationOf(live, Annotation.secretFields);
  if (!text) return [];
  try {
    return (JSON.parse(text) as unknown[][]).map((steps) => steps.map(String));
  } catch {
    return [[]];
  }
}
