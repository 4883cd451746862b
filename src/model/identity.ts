import type { KubeObject } from './object.js';

/** What makes an object the same object. The core group, and the namespace of a cluster-wide kind, are empty. */
export interface ObjectId {
  group: string;
  kind: string;
  namespace: string;
  name: string;
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

export function apiVersionOf({ group, version }: { group: string; version: string }): string {
  return group ? `${group}/${version}` : version;
}

export function idOf({ apiVersion, kind, metadata }: KubeObject): ObjectId {
  return { group: groupOf(apiVersion), kind, namespace: metadata.namespace ?? '', name: metadata.name };
}

/** A unique key for maps. No part of an identity can hold a slash. */
export function keyOf({ group, kind, namespace, name }: ObjectId): string {
  return `${group}/${kind}/${namespace}/${name}`;
}

/** `Deployment.apps`, or `Secret` in the core group. */
export function groupKindOf({ group, kind }: Pick<ObjectId, 'group' | 'kind'>): string {
  return group ? `${kind}.${group}` : kind;
}

/** How people see an object. It is also the selector that matches it. */
export function nameOf({ kind, namespace, name }: Selector): string {
  return [kind, namespace, name].filter(Boolean).join('/');
}

/** `Kind`, `Kind/name` or `Kind/namespace/name`. Parts that are left out match anything. */
export interface Selector {
  kind: string;
  group?: string;
  namespace?: string;
  name?: string;
}

export function parseSelector(text: string): Selector | undefined {
  const match = /^([a-z][a-z\d]*)(?:\/(?:([^/\s]+)\/)?([^/]+))?$/i.exec(text);
  return match?.[1] ? { kind: match[1], namespace: match[2], name: match[3] } : undefined;
}

export function matches(selector: Selector, id: ObjectId): boolean {
  return (
    selector.kind.toLowerCase() === id.kind.toLowerCase() &&
    (selector.group ?? id.group) === id.group &&
    (selector.namespace ?? id.namespace) === id.namespace &&
    (selector.name ?? id.name) === id.name
  );
}
