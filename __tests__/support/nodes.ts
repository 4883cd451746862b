// Tests share one cluster, so a test that needs other Nodes has a proxy answer for them.
import type { Json } from '../../testbed/client.js';
import { object } from './objects.js';
import type { Fault, ProxiedRequest } from './proxy.js';

export const isNodeList = ({ path }: ProxiedRequest): boolean => /^\/api\/v1\/nodes(\?|$)/.test(path);

export function node(name: string, spec: Json = {}, labels: Record<string, string> = {}): Json {
  return object('v1', 'Node', name, { metadata: { labels }, spec });
}

/** An `intercept` that lists these Nodes, page by page. */
export function listing(nodes: Json[]): (request: ProxiedRequest) => Fault | undefined {
  return (request) => {
    if (!isNodeList(request)) return undefined;
    const query = new URLSearchParams(request.path.split('?')[1]);
    const start = Number(query.get('continue'));
    const end = start + Number(query.get('limit') ?? Infinity);
    const metadata = { resourceVersion: '1', continue: end < nodes.length ? String(end) : undefined };
    const body = JSON.stringify({ apiVersion: 'v1', kind: 'NodeList', metadata, items: nodes.slice(start, end) });
    return { status: 200, headers: { 'content-type': 'application/json' }, body };
  };
}
