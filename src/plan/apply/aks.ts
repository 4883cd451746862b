// AKS keeps webhooks away from its own namespaces by adding terms to their selectors. A selector is replaced whole, so
// its controller then manages the declared terms too: https://github.com/Azure/AKS/issues/1771
import { isKind, WEBHOOK_KINDS } from '../../kube/kinds.js';
import { itemsOf } from '../../kube/types.js';
import { at, listAt, toJson, withValue, type Path } from '../../model/json.js';
import { annotationOf, type KubeObject } from '../../model/object.js';
import { isStoredAs } from '../../ssa/equivalence.js';
import { fieldsAt } from '../../ssa/field-set.js';
import { isAksEnforcer, type Managers } from '../../ssa/managers.js';
import type { Declared } from '../change.js';
import { wasLastApplied } from '../declare/declarations.js';

const TERMS = [
  { key: 'control-plane', operator: 'NotIn', values: ['true'] },
  { key: 'kubernetes.azure.com/managedby', operator: 'NotIn', values: ['aks'] },
];

/** Older clusters get this one. Many charts declare it too, so it may be a term that has just left the manifest. */
const OLD_TERM = { key: 'control-plane', operator: 'DoesNotExist' };

const OPT_OUT = 'admissions.enforcer/disabled';

function withoutTerms(selector: unknown, terms: object[]): unknown {
  const texts = terms.map(toJson);
  const rest = listAt(selector, 'matchExpressions').filter((term) => !texts.includes(toJson(term)));
  return withValue(selector ?? {}, ['matchExpressions'], rest.length > 0 ? rest : undefined);
}

interface AksSelectors {
  /** With an empty selector for each that has left the manifest. An apply does not remove what another manager holds. */
  object: KubeObject;
  /** The selectors that are as declared, but for the terms of AKS. */
  unchanged: Path[];
}

/** Weighs each selector that AKS manages against the manifest. */
export function aksSelectorsOf(declared: Declared, { live, otherEntries }: Managers): AksSelectors {
  const { object } = declared;
  const found: AksSelectors = { object, unchanged: [] };
  if (!isKind(object, ...WEBHOOK_KINDS) || !isKind(live, ...WEBHOOK_KINDS)) return found;
  const optsOut = [annotationOf(object, OPT_OUT), object.metadata.labels?.[OPT_OUT]].includes('true');
  const isSameManifest = wasLastApplied(declared, live);
  const added = optsOut ? [] : [...TERMS, ...(isSameManifest ? [OLD_TERM] : [])];
  for (const [index, { name, rules, namespaceSelector }] of itemsOf(object.webhooks).entries()) {
    const path = ['webhooks', index, 'namespaceSelector'];
    const livePath = path.with(
      1,
      itemsOf(live.webhooks).findIndex((webhook) => webhook.name === name),
    );
    if (!otherEntries.some((entry) => isAksEnforcer(entry) && fieldsAt(entry.fieldsV1, live, livePath))) continue;

    const wanted = listAt(namespaceSelector, 'matchExpressions').map(toJson);
    const undeclared = added.filter((term) => !wanted.includes(toJson(term)));
    const own = withoutTerms(at(live, ...livePath), undeclared);
    if (isStoredAs(namespaceSelector ?? {}, own, ['', ''])) {
      if (namespaceSelector) found.unchanged.push(path);
      // A webhook without rules is filled in by its own controller, selector included.
    } else if (!namespaceSelector && !isSameManifest && itemsOf(rules).length > 0)
      found.object = withValue(found.object, path, {});
  }
  return found;
}
