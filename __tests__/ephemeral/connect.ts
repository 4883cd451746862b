import { connect } from '../../src/cluster/connect.js';
import { Redactor } from '../../src/model/redactor.js';

export const { signal } = new AbortController();

export function clusterOf(kubeconfig: string) {
  const host = { workspace: '/', env: {}, maskCredential: () => {} };
  return connect({ settings: { kubeconfig }, host, redactor: new Redactor(), signal, warn: () => {} });
}
