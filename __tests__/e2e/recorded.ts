import * as t from '../support/index.js';
import { startProxy } from '../support/proxy.js';
import type { App } from './app.js';

/** Runs `apply` through a proxy, and adds its writes in their order, such as `apply jobs/migrate`, less the inventory's. */
export async function recordedApply(shop: App, manifests?: object[], inputs: t.Inputs = {}) {
  const proxy = await startProxy(t.bed);
  try {
    const run = await shop.apply(manifests, { kubeconfig: proxy.kubeconfig(shop.namespace), ...inputs });
    const writes = proxy.requests
      .filter(({ write, path }) => write && !/configmaps($|\?|\/shop($|[.?]))/.test(path))
      .filter(({ path }) => !/secrets($|\?|\/shop\.kapply-revision-)/.test(path))
      .map(({ method, path }) => {
        const target = path.split('?')[0].split('/').slice(-2).join('/');
        return `${method === 'DELETE' ? 'delete' : 'apply'} ${target}`;
      });
    return { ...run, writes };
  } finally {
    await proxy.close();
  }
}
