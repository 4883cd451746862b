// Tells a missing permission from the other causes of 403 Forbidden, and explains it.
import { ApiError, hasCode, isAdmissionDenial } from './errors.js';
import type { Resource } from './kinds.js';

/** The reason that an authorizer gives: none or a missing role under RBAC, then those of GKE and AKS. */
const BARE_REASON =
  /^(\S+ "[^"]*" is forbidden):\s*($|(?:RBAC: |requires one of \[|(?:User|Azure) does not have |Access denied for action).*)/s;

/** The user lacks a permission. Admission answers 403 too, and a webhook may quote a permission that it lacks itself. */
export function isForbidden(error: unknown): error is ApiError {
  return hasCode(error, 403) && /\bcannot \w+ (resource|path) "/.test(error.message) && !isAdmissionDenial(error);
}

/** The user is turned away, by the server or by a gateway in words of its own, and admission is not the cause. */
export function isAccessDenied(error: unknown): error is ApiError {
  return hasCode(error, 401, 403) && !isAdmissionDenial(error);
}

/** The server's own words name the user, the verb, the resource and the namespace. */
export function explainForbidden({ message }: ApiError): string {
  return `A permission is missing: ${message}`;
}

/**
 * An apply that creates needs the permission to create too. Before Kubernetes 1.32 that 403 holds the authorizer's
 * reason alone, often an empty one. This words it as later servers do, and leaves any other error as it is.
 */
export function withCreatePermission(error: unknown, { group, plural, namespaced }: Resource, namespace = ''): unknown {
  if (!hasCode(error, 403)) return error;
  const { message, code, reason, details } = error;
  const [, lead, why] = BARE_REASON.exec(message) ?? [];
  if (!lead) return error;
  const scope = namespaced ? `in the namespace "${namespace}"` : 'at the cluster scope';
  const permission = `This user cannot create resource "${plural}" in API group "${group}" ${scope}`;
  return new ApiError([lead, permission, why].filter(Boolean).join(': '), code, reason, details);
}
