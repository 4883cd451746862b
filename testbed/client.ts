import { Agent, request } from 'node:https';
import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ObjectList } from '../src/cluster/api.js';
import type { Access } from '../src/ephemeral/control-plane.js';
import { ApiError, ignoring } from '../src/kube/errors.js';
import { recordAt, textAt, toJson } from '../src/model/json.js';
import type { KubeObject } from '../src/model/object.js';

/** Any JSON that the server holds. Test code reads fields freely. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Json = any;

/** An object, or just enough of one to find it. */
export interface Ref {
  apiVersion: string;
  kind: string;
  metadata: { name?: string; namespace?: string };
}

interface Listed {
  name: string;
  kind: string;
  namespaced: boolean;
}

/** A plain client that shares no code with the one under test. It never retries, and an error reply is an `ApiError`. */
export class Client {
  private readonly agent: Agent;
  private readonly kinds = new Map<string, Listed[]>();

  constructor(
    private readonly access: Access,
    private readonly defaultNamespace = 'default',
  ) {
    this.agent = new Agent({ ca: access.certificateAuthority, keepAlive: true, maxSockets: 32 });
  }

  async request<T = Json>(method: string, path: string, body?: unknown, contentType = 'application/json'): Promise<T> {
    const response = await this.send(method, path, body, contentType);
    const reply = await text(response);
    const parsed: unknown = response.headers['content-type']?.includes('json') ? JSON.parse(reply) : reply;
    const code = response.statusCode ?? 0;
    if (code >= 300)
      throw new ApiError(
        textAt(parsed, 'message') ?? reply,
        code,
        textAt(parsed, 'reason'),
        recordAt(parsed, 'details'),
      );
    return parsed as T;
  }

  /** Undefined when there is no such object. */
  async get(ref: Ref): Promise<Json> {
    return await this.pathOf(ref)
      .then((path) => this.request<unknown>('GET', path))
      .catch(ignoring(404));
  }

  async list(
    apiVersion: string,
    kind: string,
    query: { namespace?: string; labelSelector?: string } = {},
  ): Promise<Json[]> {
    const path = await this.pathOf({ apiVersion, kind, metadata: { namespace: query.namespace } });
    const { items } = await this.request<ObjectList>(
      'GET',
      `${path}?labelSelector=${encodeURIComponent(query.labelSelector ?? '')}`,
    );
    return items.map((item) => ({ ...item, apiVersion, kind }));
  }

  async create<T extends Ref>(object: T, { manager = 'test' } = {}): Promise<Json> {
    const path = await this.pathOf({ ...object, metadata: { namespace: object.metadata.namespace } });
    return await this.request('POST', `${path}?fieldManager=${manager}`, object);
  }

  /** Server-side apply. */
  async apply<T extends Ref>(object: T, { manager = 'test', force = true, dryRun = false } = {}): Promise<Json> {
    const query = `fieldManager=${manager}&force=${force}${dryRun ? '&dryRun=All' : ''}`;
    return await this.request('PATCH', `${await this.pathOf(object)}?${query}`, object, 'application/apply-patch+yaml');
  }

  /** A list is a JSON patch, and a record a merge patch unless `strategic` is set. */
  async patch(ref: Ref, patch: unknown, { manager = 'test', subresource = '', strategic = false } = {}): Promise<Json> {
    const type = Array.isArray(patch) ? 'json' : strategic ? 'strategic-merge' : 'merge';
    const path = `${await this.pathOf(ref)}${subresource && `/${subresource}`}?fieldManager=${manager}`;
    return await this.request('PATCH', path, patch, `application/${type}-patch+json`);
  }

  setStatus(ref: Ref, status: unknown, { manager = 'test' } = {}): Promise<Json> {
    return this.patch(ref, { status }, { manager, subresource: 'status' });
  }

  scale(ref: Ref, replicas: number, { manager = 'test' } = {}): Promise<Json> {
    return this.patch(ref, { spec: { replicas } }, { manager, subresource: 'scale' });
  }

  /** An object that is already gone is no error. */
  async delete(ref: Ref, options: object = {}): Promise<void> {
    const body = { propagationPolicy: 'Background', ...options };
    await this.request('DELETE', await this.pathOf(ref), body).catch(ignoring(404));
  }

  /** Reports all that is in a collection and then each change, starting afresh after any break, until aborted. */
  async follow<T = Json>(
    path: string,
    report: (object: T, deleted: boolean) => void,
    signal: AbortSignal,
  ): Promise<void> {
    while (!signal.aborted) {
      try {
        const { items, metadata } = await this.request<{ items: T[]; metadata: KubeObject['metadata'] }>('GET', path);
        for (const item of items) report(item, false);
        const watch = `${path}?watch=true&resourceVersion=${metadata.resourceVersion}`;
        const input = await this.send('GET', watch, undefined, 'application/json', signal);
        for await (const line of createInterface({ input })) {
          const { type, object } = JSON.parse(line) as { type: string; object?: T };
          if (type === 'ERROR' || !object) break;
          report(object, type === 'DELETED');
        }
      } catch {
        await sleep(200);
      }
    }
  }

  private send(
    method: string,
    path: string,
    body: unknown,
    type: string,
    signal?: AbortSignal,
  ): Promise<IncomingMessage> {
    const payload = body === undefined ? '' : toJson(body);
    const headers = {
      authorization: `Bearer ${this.access.token}`,
      'content-type': type,
      'content-length': Buffer.byteLength(payload),
    };
    return new Promise((resolve, reject) => {
      request(this.access.server + path, { method, headers, agent: this.agent, signal }, resolve)
        .on('error', reject)
        .end(payload);
    });
  }

  private async pathOf({ apiVersion, kind, metadata }: Ref): Promise<string> {
    const root = `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion}`;
    const find = (): Listed | undefined =>
      this.kinds.get(root)?.find((listed) => listed.kind === kind && !listed.name.includes('/'));
    if (!find()) this.kinds.set(root, (await this.request<{ resources: Listed[] }>('GET', root)).resources);
    const resource = find();
    if (!resource) throw new ApiError(`${apiVersion} has no kind ${kind}`, 404);
    const scope = resource.namespaced ? `/namespaces/${metadata.namespace ?? this.defaultNamespace}` : '';
    return `${root}${scope}/${resource.name}${metadata.name ? `/${encodeURIComponent(metadata.name)}` : ''}`;
  }
}
