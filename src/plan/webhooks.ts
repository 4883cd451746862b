import type { Cluster } from '../cluster/api.js';
import { ApiError } from '../kube/errors.js';
import { MUTATING_WEBHOOKS, type Resource } from '../kube/resources.js';
import type { WebhookConfiguration } from '../kube/types.js';
import { mayIntercept } from '../kube/webhooks.js';

/** The cluster's mutating webhooks, as far as the user may see them. */
export class MutatingWebhooks {
  private constructor(private readonly configurations: { object: WebhookConfiguration; changedAt: string }[]) {}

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
