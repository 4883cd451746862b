// The cluster as Helm sees it: a read-only API server on loopback, served from kapply's own connection. Helm gets no
// credential, and makes no round trip for discovery.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { ApiGroupVersion, ServerVersion } from '../cluster/api.js';
import { Limit } from '../files/limits.js';
import { ApiError } from '../kube/errors.js';
import type { Resource } from '../kube/kinds.js';
import { groupBy } from '../model/collections.js';
import { toJson } from '../model/json.js';
import { apiVersionOf, type KubeObject } from '../model/object.js';

/** A chart can look this kind up, but discovery does not list it. The name is the question, as JSON in hexadecimal. */
export const QUESTIONS = { group: 'render.kapply.dev', version: 'v1', kind: 'Question', plural: 'questions' };

/** What one run of Helm is shown. The server's refusal of a `get` or a `list` goes on to Helm. Other errors end the run. */
export interface ViewSource {
  version: () => Promise<ServerVersion>;
  groupVersions: () => Promise<readonly ApiGroupVersion[]>;
  get: (resource: Resource, namespace: string, name: string) => Promise<KubeObject | undefined>;
  list: (resource: Resource, namespace: string) => Promise<KubeObject[]>;
  answer: (question: unknown) => Promise<object>;
}

const API_PATH = /^\/(?:api|apis\/([^/]+))\/([^/]+)(?:(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?)?$/;

interface Reply {
  body: object;
  code?: number;
  type?: string;
}

function statusOf({ code, reason, message }: Pick<ApiError, 'code' | 'reason' | 'message'>): Reply {
  return { code, body: { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, reason, message } };
}

const NOT_FOUND = statusOf({
  code: 404,
  reason: 'NotFound',
  message: 'the server could not find the requested resource',
});
const UNAUTHORIZED = statusOf({ code: 401, reason: 'Unauthorized', message: 'Unauthorized' });
const READ_ONLY = statusOf({ code: 405, reason: 'MethodNotAllowed', message: 'This view is read-only' });

async function read(
  resource: Resource,
  namespace: string,
  name: string | undefined,
  source: ViewSource,
): Promise<Reply> {
  try {
    const list = { apiVersion: apiVersionOf(resource), kind: `${resource.kind}List`, metadata: {} };
    const body = name
      ? await source.get(resource, namespace, name)
      : { ...list, items: await source.list(resource, namespace) };
    return body ? { body } : NOT_FOUND;
  } catch (error) {
    if (error instanceof ApiError) return statusOf(error);
    throw error;
  }
}

/** Aggregated discovery, in the first version that the client asks for. A subresource serves as an entry of its own. */
function discoveryOf(groupVersions: readonly ApiGroupVersion[], accept = ''): Reply {
  const [, version = 'v2'] = /;v=(\w+);as=APIGroupDiscoveryList/.exec(accept) ?? [];
  const items = [...groupBy(groupVersions, ({ group }) => group)].map(([group, versions]) => ({
    metadata: { name: group },
    versions: versions.map(({ version, resources }) => ({
      version,
      resources: resources.map(({ name, kind }) => ({ resource: name, responseKind: { group, version, kind } })),
    })),
  }));
  return {
    body: { apiVersion: `apidiscovery.k8s.io/${version}`, kind: 'APIGroupDiscoveryList', items },
    type: `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`,
  };
}

async function replyTo(path: string, accept: string | undefined, source: ViewSource): Promise<Reply> {
  if (path === '/version') return { body: await source.version() };
  const groupVersions = await source.groupVersions();
  if (path === '/api' || path === '/apis')
    return discoveryOf(
      groupVersions.filter(({ group }) => (group === '') === (path === '/api')),
      accept,
    );

  const [, group = '', version = '', namespace = '', plural, name] = (API_PATH.exec(path) ?? []).map(
    (step) => step && decodeURIComponent(step),
  );
  const apiVersion = apiVersionOf({ group, version });
  const resources =
    group === QUESTIONS.group
      ? [{ name: QUESTIONS.plural, kind: QUESTIONS.kind, namespaced: false }]
      : groupVersions.find((one) => apiVersionOf(one) === apiVersion)?.resources;
  if (resources && !plural) return { body: { kind: 'APIResourceList', groupVersion: apiVersion, resources } };

  const { kind, namespaced = false } = resources?.find((one) => one.name === plural) ?? {};
  if (!kind || !plural) return NOT_FOUND;
  if (group === QUESTIONS.group)
    return {
      body: { apiVersion, kind, ...(await source.answer(JSON.parse(Buffer.from(name ?? '', 'hex').toString()))) },
    };

  return read({ group, version, kind, plural, namespaced, subresources: [] }, namespace, name, source);
}

/**
 * Serves `source` while `work` runs. The token is in the address, as client-go sends none in a header over plain HTTP.
 * The signal aborts with an error that Helm cannot be told of, such as a cluster that has stopped answering.
 */
export async function withView<T>(
  source: ViewSource,
  work: (address: string, failed: AbortSignal) => Promise<T>,
): Promise<T> {
  const token = randomBytes(24).toString('hex');
  const failure = new AbortController();
  const reply = async ({ method, url = '', headers }: IncomingMessage): Promise<Reply> => {
    const [, given, path = ''] = /^\/(\w+)([^?]*)/.exec(url) ?? [];
    if (given !== token) return UNAUTHORIZED;
    return method !== 'GET' ? READ_ONLY : replyTo(path, headers.accept, source);
  };
  // The text for `tpl` comes in the address.
  const server = createServer({ maxHeaderSize: 4 * Limit.fileBytes }, (request, response) => {
    reply(request).then(
      ({ code = 200, type = 'application/json', body }) =>
        response.writeHead(code, { 'content-type': type }).end(toJson(body)),
      (error: unknown) => failure.abort(error),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    return await work(`http://127.0.0.1:${(server.address() as AddressInfo).port}/${token}`, failure.signal);
  } finally {
    server.close().closeAllConnections();
  }
}
