import type { Cluster } from '../cluster/api.js';
import type { Assess } from '../health/health.js';
import type { Inventory } from '../inventory/inventory.js';
import type { Redactor } from '../model/redactor.js';
import type { Settings } from '../model/settings.js';
import type { Autoscalers } from './applies/autoscalers.js';
import type { DataGuard } from './data-guard.js';
import type { Catalog } from './declaring/catalog.js';
import type { LiveObjects } from './live.js';
import type { MutatingWebhooks } from './webhooks.js';

export interface PlanRequest {
  cluster: Cluster;
  settings: Settings;
  redactor: Redactor;
  assess: Assess;
  /** For objects that name none. */
  namespace: string;
  /** Whether the plan is to be carried out. If not, a missing right to write makes it an estimate. */
  willWrite: boolean;
  /** Whether the inventory goes too. */
  destroying: boolean;
  /** Whether these are only some of the inventory's manifests, so that a dependency may lie outside them. */
  partial?: boolean;
  /** Namespaces that `create-namespace` is yet to make. */
  comingNamespaces: ReadonlySet<string>;
  /** Namespaces that this run has made. What a controller has put there since is not someone's property. */
  freshNamespaces: Set<string>;
}

/** The request, with the facts that deciding needs. Those that few plans need are fetched when first asked for. */
export interface PlanContext extends PlanRequest {
  inventory: Inventory;
  catalog: Catalog;
  live: LiveObjects;
  autoscalers: Autoscalers;
  webhooks: MutatingWebhooks;
  dataGuard: DataGuard;
  /** Whether the object's Namespace is yet to be created by this run. */
  isComing: (namespace: string) => boolean;
  /** Kinds, by namespace, for which a dry run was forbidden: asking again for each object would be a waste. */
  forbidden: Set<string>;
}
