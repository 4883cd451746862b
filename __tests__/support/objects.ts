import { randomBytes } from 'node:crypto';
import type { Json } from '../../testbed/client.js';

/** A name that no other test uses. Anything cluster-wide needs one, as tests share the bed. */
export function unique(prefix: string): string {
  return `${prefix}-${randomBytes(4).toString('hex')}`;
}

/** `fields` may hold more `metadata`. Without them the result serves as a reference for the client. */
export function object(apiVersion: string, kind: string, name: string, fields: Json = {}): Json {
  return { apiVersion, kind, ...fields, metadata: { name, ...fields.metadata } };
}

export function annotated(target: Json, annotations: Record<string, string>): Json {
  return {
    ...target,
    metadata: { ...target.metadata, annotations: { ...target.metadata.annotations, ...annotations } },
  };
}

export function inNamespace(target: Json, namespace: string): Json {
  return { ...target, metadata: { ...target.metadata, namespace } };
}

export function namespace(name: string): Json {
  return object('v1', 'Namespace', name);
}

export function configMap(name: string, data: Record<string, string> = { key: 'value' }): Json {
  return object('v1', 'ConfigMap', name, { data });
}

export function secret(name: string, stringData: Record<string, string> = { password: 'correct-horse' }): Json {
  return object('v1', 'Secret', name, { stringData });
}

export function service(name: string, spec: Json = {}): Json {
  return object('v1', 'Service', name, { spec: { selector: { app: name }, ports: [{ port: 80 }], ...spec } });
}

export function pvc(name: string, spec: Json = {}): Json {
  const usual = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  return object('v1', 'PersistentVolumeClaim', name, { spec: { ...usual, ...spec } });
}

export interface WorkloadOptions {
  image?: string;
  replicas?: number;
  /** False leaves the readiness probe out. A pod without one must stay up for a moment, which slows a test down. */
  probe?: boolean;
  /** The simulated kubelet's annotations, without `testbed/`. */
  simulate?: Record<string, string | number>;
  /** More fields for the container, the pod's spec and the workload's spec. */
  container?: Json;
  podSpec?: Json;
  spec?: Json;
}

function template(
  name: string,
  { image = 'app:1', probe = true, simulate, container, podSpec }: WorkloadOptions,
  restartPolicy?: string,
): Json {
  const annotations = Object.entries(simulate ?? {}).map(([key, value]) => [`testbed/${key}`, String(value)]);
  const keepsRunning = (podSpec?.restartPolicy ?? restartPolicy ?? 'Always') === 'Always';
  const readinessProbe = { exec: { command: ['true'] } };
  const app = { name: 'app', image, ...(probe && keepsRunning && { readinessProbe }), ...container };
  return {
    metadata: { labels: { app: name }, ...(simulate && { annotations: Object.fromEntries(annotations) }) },
    spec: { ...(restartPolicy && { restartPolicy }), containers: [app], ...podSpec },
  };
}

function workload(kind: string, name: string, options: WorkloadOptions, usual: Json = {}): Json {
  const { replicas, spec } = options;
  const pods = { selector: { matchLabels: { app: name } }, template: template(name, options) };
  return object('apps/v1', kind, name, {
    spec: { ...(replicas !== undefined && { replicas }), ...pods, ...usual, ...spec },
  });
}

export function pod(name: string, options: WorkloadOptions = {}): Json {
  return object('v1', 'Pod', name, template(name, options));
}

export function deployment(name: string, options: WorkloadOptions = {}): Json {
  return workload('Deployment', name, options);
}

export function statefulSet(name: string, options: WorkloadOptions = {}): Json {
  return workload('StatefulSet', name, options, { serviceName: name });
}

export function daemonSet(name: string, options: WorkloadOptions = {}): Json {
  return workload('DaemonSet', name, options);
}

/** With no retries. */
export function job(name: string, options: WorkloadOptions = {}): Json {
  const spec = { backoffLimit: 0, template: template(name, options, 'Never'), ...options.spec };
  return object('batch/v1', 'Job', name, { spec });
}

export interface CrdOptions {
  /** A unique one, unless given. */
  group?: string;
  scope?: 'Namespaced' | 'Cluster';
  /** The first is stored. */
  versions?: string[];
  /** The schemas of the fields of `spec`. Without them it takes anything. */
  properties?: Json;
}

export function crd(kind: string, options: CrdOptions = {}): Json {
  const { group = `${unique('group')}.example.com`, scope = 'Namespaced', versions = ['v1'], properties } = options;
  const plural = `${kind.toLowerCase()}s`;
  const anything = (): Json => ({ type: 'object', 'x-kubernetes-preserve-unknown-fields': true });
  const version = (name: string, index: number): Json => {
    const spec = properties ? { type: 'object', properties } : anything();
    const openAPIV3Schema = { type: 'object', properties: { spec, status: anything() } };
    return { name, served: true, storage: index === 0, subresources: { status: {} }, schema: { openAPIV3Schema } };
  };
  const spec = { group, scope, names: { kind, plural }, versions: versions.map(version) };
  return object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `${plural}.${group}`, { spec });
}

export function customResource(definition: Json, name: string, spec: Json = {}): Json {
  const { group, versions, names } = definition.spec;
  return object(`${group}/${versions[0].name}`, names.kind, name, { spec });
}
