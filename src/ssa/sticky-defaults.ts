// The server works some defaults out from other fields, once. They then outlast, and undo, a change to those fields.
import { isCustom, isKind } from '../kube/kinds.js';
import { podTemplatesOf } from '../kube/pods.js';
import { itemsOf, type NetworkPolicy } from '../kube/types.js';
import { at, withValue, type Path } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import { fieldsAt, nested, union, type Fields } from './field-set.js';
import type { Managers } from './managers.js';

const IP_FAMILY_POLICY = ['spec', 'ipFamilyPolicy'];

/**
 * Without `Egress` among its types a policy ignores its egress rules, and with it and no rules it denies all:
 * https://github.com/kubernetes/kubernetes/blob/master/pkg/apis/networking/v1/defaults.go
 */
function hasStalePolicyTypes({ spec }: NetworkPolicy, live: NetworkPolicy): boolean {
  const hasEgress = itemsOf(spec?.egress).length > 0;
  return spec?.policyTypes === undefined && hasEgress !== live.spec?.policyTypes?.includes('Egress');
}

function stalePathsOf(declared: KubeObject, live: KubeObject): Path[] {
  const policy = 'NetworkPolicy.networking.k8s.io';
  if (isKind(declared, policy) && isKind(live, policy))
    return hasStalePolicyTypes(declared, live) ? [['spec', 'policyTypes']] : [];
  if (isCustom(declared)) return [];
  // `serviceAccountName` is copied from the deprecated `serviceAccount`, and wins over it from then on.
  return podTemplatesOf(declared)
    .filter(({ spec }) => spec.serviceAccount && !spec.serviceAccountName)
    .filter(({ path, spec }) => spec.serviceAccount !== at(live, ...path, 'serviceAccountName'))
    .map(({ path }) => [...path, 'serviceAccountName']);
}

/** The defaults that no longer fit the manifest. Once they are removed, the server works them out again. */
export function staleDefaults(declared: KubeObject, managers: Managers): Fields {
  const { live } = managers;
  const stale = stalePathsOf(declared, live).filter((path) => !fieldsAt(managers.all, live, path));
  return union(...stale.map((path) => nested(path.map((key) => `f:${key}`))));
}

/**
 * A Service that states no `ipFamilyPolicy` keeps its old one, so one that leaves the manifest is sent as the default:
 * https://github.com/kubernetes/kubernetes/blob/master/pkg/registry/core/service/storage/alloc.go
 */
export function withRemovedFieldsReset(declared: KubeObject, managers: Managers): KubeObject {
  if (!isKind(declared, 'Service') || !fieldsAt(managers.ours, managers.live, IP_FAMILY_POLICY)) return declared;
  const { ipFamilyPolicy, type, clusterIP, selector = {} } = declared.spec ?? {};
  if (ipFamilyPolicy || type === 'ExternalName') return declared;
  const isDualByDefault = clusterIP === 'None' && Object.keys(selector).length === 0;
  return withValue(declared, IP_FAMILY_POLICY, isDualByDefault ? 'RequireDualStack' : 'SingleStack');
}
