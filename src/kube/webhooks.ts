import { isList } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import { isKind, WEBHOOK_KINDS } from './kinds.js';
import type { Resource } from './resources.js';
import { itemsOf, type WebhookConfiguration } from './types.js';

/** None, unless the object is a webhook configuration. */
export function webhookNamesOf(object: KubeObject | undefined): string[] {
  return isKind(object, ...WEBHOOK_KINDS) ? itemsOf(object.webhooks).map(({ name = '' }) => name) : [];
}

/** Whether any rule of the configuration names the resource. Selectors and conditions may still exempt an object. */
export function mayIntercept({ webhooks }: WebhookConfiguration, { group, plural }: Resource): boolean {
  const has = (list: string[] | undefined, ...wanted: string[]): boolean =>
    isList(list) && list.some((value) => value === '*' || wanted.includes(value));
  return itemsOf(webhooks)
    .flatMap(({ rules }) => itemsOf(rules))
    .some(({ apiGroups, resources }) => has(apiGroups, group) && has(resources, plural, '*/*', `${plural}/*`));
}
