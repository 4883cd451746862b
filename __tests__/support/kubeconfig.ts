import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import type { Access } from '../../src/ephemeral/control-plane.js';

/** For a `Client`, from the text of a kubeconfig whose user has a token. */
export function accessOf(kubeconfig: string): Access {
  const { clusters, users } = load(kubeconfig) as any;
  const { server, 'certificate-authority': file, 'certificate-authority-data': data } = clusters[0].cluster;
  return { server, certificateAuthority: data ? atob(data) : readFileSync(file, 'utf8'), token: users[0].user.token };
}
