import { afterAll } from '@jest/globals';
import * as t from '../support/index.js';
import { waiterFor, type Options } from './harness.js';

const open: { close(): void }[] = [];
afterAll(() => open.forEach((each) => each.close()));

/** A waiter in a namespace of its own. `as` gives the kubeconfig of another user, or of another route. */
export async function setUp(options: Options & { as?: (namespace: string) => Promise<string> } = {}) {
  const { name, admin, kubeconfig } = await t.freshNamespace();
  const harness = await waiterFor((await options.as?.(name)) ?? kubeconfig, name, options);
  open.push(harness);
  return { ...harness, admin, namespace: name };
}

export function withPermissions(rules: { resources: string[]; verbs: string[] }[]) {
  return async (namespace: string) => (await t.userWith(namespace, rules)).kubeconfig;
}

export const WRITE = ['get', 'create', 'patch'];
