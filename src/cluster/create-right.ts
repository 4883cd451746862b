import { ApiError, hasCode, type Resource } from './api.js';

/** The reason that an authorizer gives: none or a missing role under RBAC, then those of GKE and AKS. */
const BARE_REFUSAL =
  /^(\S+ "[^"]*" is forbidden):\s*($|(?:RBAC: |requires one of \[|(?:User|Azure) does not have |Access denied for action).*)/s;

/**
 * An apply that creates needs the right to create too. Before Kubernetes 1.32 its refusal holds the authorizer's
 * reason alone, often an empty one. This words it as later servers do, and leaves any other error as it is.
 */
export function namingCreateRight(error: unknown, { group, plural, namespaced }: Resource, namespace = ''): unknown {
  if (!hasCode(error, 403)) return error;
  const { message, code, reason, details } = error;
  const [, lead, why] = BARE_REFUSAL.exec(message) ?? [];
  if (!lead) return error;
  const scope = namespaced ? `in the namespace "${namespace}"` : 'at the cluster scope';
  const right = `This user cannot create resource "${plural}" in API group "${group}" ${scope}`;
  return new ApiError([lead, right, why].filter(Boolean).join(': '), code, reason, details);
}
