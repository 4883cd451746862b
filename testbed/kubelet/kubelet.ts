import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { Client, Ref } from '../client.js';
import { now } from './container.js';
import { logsFor } from './logs.js';
import { SimulatedPod } from './pod.js';
import { provideStorage } from './storage.js';
import type { Pod } from './types.js';

const NODE = 'node1';

/** Registers a node and plays its kubelet until the signal aborts. The real scheduler places the pods. */
export async function startKubelet(
  client: Client,
  tls: { cert: string; key: string },
  signal: AbortSignal,
): Promise<void> {
  const pods = new Map<string, SimulatedPod>();
  const server = createServer(tls, (request, response) => {
    const [code, body] = logsFor(new URL(request.url ?? '', 'https://node'), pods);
    response.writeHead(code, { 'content-type': 'text/plain' }).end(body);
  }).listen({ port: 0, host: '127.0.0.1', signal });
  await once(server, 'listening');
  await Promise.all([registerNode(client, (server.address() as AddressInfo).port), provideStorage(client, signal)]);

  const sync = (object: Pod, deleted: boolean): void => {
    const { namespace, name, deletionTimestamp } = object.metadata;
    const key = `${namespace}/${name}`;
    let pod = pods.get(key);
    if (pod && (deleted || identityOf(pod.object) !== identityOf(object))) {
      pod.abandon();
      pods.delete(key);
      pod = undefined;
    }
    if (deleted || !object.spec.nodeName) return;
    if (!pod) {
      pods.set(key, (pod = new SimulatedPod(client, { ...object, apiVersion: 'v1', kind: 'Pod' })));
      if (!deletionTimestamp && object.metadata.annotations?.['testbed/manual'] !== 'true') pod.start();
    }
    if (deletionTimestamp) void pod.remove();
  };
  void client.follow('/api/v1/pods', sync, signal);
  signal.addEventListener('abort', () => pods.forEach((pod) => pod.abandon()));
}

/** A pod starts over when it is a new one of the same name, or was given another image. */
function identityOf(pod: Pod): string {
  return [pod.metadata.uid, ...pod.spec.containers.map((container) => container.image)].join(' ');
}

/** The bed runs no node lifecycle controller, so the node stays Ready without heartbeats. */
async function registerNode(client: Client, port: number): Promise<void> {
  const labels = { 'kubernetes.io/hostname': NODE, 'kubernetes.io/os': 'linux', 'kubernetes.io/arch': 'amd64' };
  const capacity = { cpu: '64', memory: '256Gi', 'ephemeral-storage': '1Ti', pods: '20000' };
  const node = (await client.create({
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name: NODE, labels },
    status: {
      capacity,
      allocatable: capacity,
      conditions: [{ type: 'Ready', status: 'True', reason: 'KubeletReady', lastTransitionTime: now() }],
      addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
      daemonEndpoints: { kubeletEndpoint: { Port: port } },
    },
  })) as Ref;
  // Admission taints every new node as not ready.
  await client.patch(node, { spec: { taints: null } });
}
