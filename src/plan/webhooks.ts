import { ApiError, type Cluster, type Resource } from '../cluster/api.js';
import { MUTATING_WEBHOOKS } from '../cluster/resources.js';
import { listAt, textAt } from '../model/json.js';
import type { KubeObject } from '../model/object.js';

export function webhookNamesOf(configuration: KubeObject | undefined): string[] {
  return listAt(configuration, 'webhooks').map((webhook) => textAt(webhook, 'name') ?? '');
}

/** Whether any rule of a webhook configuration names the resource. Selectors and conditions may still spare it. */
export function mayIntercept(configuration: KubeObject, { group, plural }: Resource): boolean {
  const has = (rule: unknown, field: string, ...wanted: string[]): boolean =>
    listAt(rule, field).some((value) => value === '*' || wanted.includes(String(value)));
  return listAt(configuration, 'webhooks').some((webhook) =>
    listAt(webhook, 'rules').some(
      (rule) => has(rule, 'apiGroups', group) && has(rule, 'resources', plural, '*/*', `${plural}/*`),
    ),
  );
}

/** The cluster's mutating webhooks, as far as the user may see them. */
export class MutatingWebhooks {
  private constructor(private readonly configurations: { object: KubeObject; changedAt: string }[]) {}

  static async read(cluster: Cluster): Promise<MutatingWebhooks> {
    const list = await cluster.list(MUTATING_WEBHOOKS).catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error;
    });
    return new MutatingWebhooks(
      (list?.items ?? []).map((object) => {
        const { creationTimestamp = '', managedFields = [] } = object.metadata;
        return {
          object,
          changedAt: [creationTimestamp, ...managedFields.map(({ time = '' }) => time)].sort().at(-1) ?? '',
        };
      }),
    );
  }

  /** A webhook that came or changed after the last apply may change an object that is sent again as it was. */
  changedSince(time: string | undefined, resource: Resource): boolean {
    return this.configurations.some(
      ({ object, changedAt }) => changedAt >= (time ?? '') && mayIntercept(object, resource),
    );
  }
}
