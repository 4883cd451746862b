import type { FieldSet, KubeObject } from '../../src/model/object.js';
import { nested, union } from '../../src/ssa/field-set.js';

/** A field set from paths such as `spec/containers/name=app/image`. A path that ends in a list item holds the item itself. */
export function fields(...paths: string[]): FieldSet | undefined {
  const element = (step: string) => {
    const [key, value] = step.split('=');
    return value === undefined ? `f:${key}` : `k:${JSON.stringify({ [key]: value })}`;
  };
  return union(...paths.map((path) => nested(path.split('/').map(element))));
}

export function entry(manager: string, ...paths: string[]) {
  const operation = manager === 'kapply' ? 'Apply' : 'Update';
  return { manager, operation, apiVersion: 'v1', fieldsType: 'FieldsV1', fieldsV1: fields(...paths) };
}

export function object(content: Record<string, any>, ...managedFields: ReturnType<typeof entry>[]): KubeObject {
  const metadata = { name: 'one', ...content.metadata, ...(managedFields.length > 0 && { managedFields }) };
  return { apiVersion: 'v1', kind: 'Thing', ...content, metadata };
}
