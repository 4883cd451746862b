import { UserError } from '../model/errors.js';
import type { KubeObject } from '../model/object.js';

/** One kind in one version, as discovery lists it. */
export interface Resource {
  group: string;
  version: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  /** Such as `status` and `scale`. */
  subresources: string[];
}

/** Where an object lives. The namespace is ignored for a cluster-wide kind. */
export interface Address {
  namespace: string;
  name: string;
}

export interface Discovery {
  /** The kind in that version, or without one in the version that the server prefers. */
  find(group: string, kind: string, version?: string): Resource | undefined;
  /** False when a group is registered but does not answer: its kinds are then unknown, not gone. */
  isAvailable(group: string): boolean;
  readonly resources: readonly Resource[];
}

export interface RequestOptions {
  /** Used in place of the signal that stops the run, as clean-up must outlive that one. */
  signal?: AbortSignal;
  /** For the lock's own requests: they pass the queue and the write guard. */
  urgent?: boolean;
}

export interface WriteOptions extends RequestOptions {
  dryRun?: boolean;
}

export interface Query extends RequestOptions {
  /** Empty or absent for all namespaces. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Asks for `metadata` alone. */
  metadataOnly?: boolean;
}

export interface ObjectList {
  /** Each with its `apiVersion` and `kind`, which the server leaves out. */
  items: KubeObject[];
  resourceVersion: string;
}

export interface WatchEvent {
  type: 'ADDED' | 'MODIFIED' | 'DELETED';
  object: KubeObject;
}

export interface JsonPatchOperation {
  op: 'add' | 'replace' | 'remove' | 'test';
  path: string;
  value?: unknown;
}

export interface LogQuery extends RequestOptions {
  container: string;
  tailLines: number;
  previous?: boolean;
}

export interface StatusCause {
  reason?: string;
  message?: string;
  field?: string;
}

/** No object has this version, so an apply that carries it can create but never update. */
export const ONLY_IF_ABSENT = '1';

/** The server's refusal of a request. Its message may quote the request, Secret values included. */
export class ApiError extends UserError {
  constructor(
    message: string,
    readonly code: number,
    /** The `reason` of the Status, such as `Invalid` or `AlreadyExists`. Empty when the reply was plain text. */
    readonly reason = '',
    readonly details: { kind?: string; name?: string; causes?: StatusCause[] } = {},
  ) {
    super(message);
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** Whether a policy or a webhook said no, whatever the code that it chose. */
export function isDenial({ message }: { message: string }): boolean {
  return /admission webhook "[^"]+" denied|[pP]olicy ['"].*['"] denied request/.test(message);
}

/** True when the user lacks a right. Admission answers 403 too, and a webhook may quote a right that it lacks itself. */
export function isMissingRight(error: unknown): error is ApiError {
  return hasCode(error, 403) && /\bcannot \w+ (resource|path) "/.test(error.message) && !isDenial(error);
}

/** For `.catch`: turns the given refusals into undefined. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
    return undefined;
  };
}

/**
 * A Kubernetes API server. Requests queue for a free slot, and are repeated where that is safe and useful. A refusal
 * is an `ApiError`, no answer at all a `UserError`, and an aborted request rejects with its signal's reason.
 */
export interface Cluster {
  readonly server: string;
  /** The namespace of the kubeconfig's context, or of the pod that kapply runs in. */
  readonly defaultNamespace: string | undefined;

  /** Asked once and remembered, unless `refresh` is set. */
  discover(options?: { refresh?: boolean }): Promise<Discovery>;
  /** Such as `v1.34.3`. */
  version(): Promise<string>;
  /** The user as the server sees it, or undefined when the server does not say. */
  whoAmI(): Promise<{ username: string; groups: string[] } | undefined>;

  /** Undefined when there is no such object. */
  get(resource: Resource, address: Address, options?: RequestOptions): Promise<KubeObject | undefined>;
  /** Every page. */
  list(resource: Resource, query?: Query): Promise<ObjectList>;
  /**
   * Reports each change after `resourceVersion`, across broken connections, until the signal aborts; then it resolves.
   * It rejects with 410 when the version has expired, for the caller to read afresh, and with any lasting refusal.
   */
  watch(
    resource: Resource,
    query: Query & { resourceVersion: string },
    report: (event: WatchEvent) => void,
  ): Promise<void>;
  logs(pod: Address, query: LogQuery): Promise<string>;

  /** Server-side apply as `FIELD_MANAGER`, with strict field validation. */
  apply(
    resource: Resource,
    object: KubeObject,
    options?: WriteOptions & { force?: boolean },
  ): Promise<{ object: KubeObject; created: boolean }>;
  /** A repeat after a lost reply gets 409: the caller must look at what is there. */
  create(resource: Resource, object: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  /** A list is a JSON patch and a record a merge patch. Fields are validated strictly. */
  patch(
    resource: Resource,
    address: Address,
    patch: JsonPatchOperation[] | Record<string, unknown>,
    options?: WriteOptions & { subresource?: string },
  ): Promise<KubeObject>;
  /**
   * Deletes that very object, with its dependents in the background. Gives it back while it is still terminating, and
   * undefined once it is gone or another has its name. A `resourceVersion` that is stale gets 409.
   */
  delete(
    resource: Resource,
    address: Address & { uid: string; resourceVersion?: string },
    options?: WriteOptions,
  ): Promise<KubeObject | undefined>;

  /** `guard` is awaited right before each attempt at a write, dry runs and urgent ones apart. It may reject. */
  guardWrites(guard: (() => Promise<void>) | undefined): void;
  /** Resolves once the writes under way, but for those with a signal of their own, have been answered or given up. */
  writesEnded(): Promise<void>;
  /** A kubeconfig with which another program, such as Helm, reaches this cluster as this user. */
  kubeconfig(): Promise<string>;
  close(): void;
}
