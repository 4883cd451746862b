/** How to reach a control plane as one user. */
export interface Access {
  server: string;
  /** PEM. */
  certificateAuthority: string;
  token: string;
}

/** JSON, which every reader of a kubeconfig takes as YAML. */
export function kubeconfigFor({ server, certificateAuthority, token }: Access, namespace?: string): string {
  const name = 'ephemeral';
  const cluster = { server, 'certificate-authority-data': Buffer.from(certificateAuthority).toString('base64') };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    'current-context': name,
  };
  return JSON.stringify(config, null, 2);
}
