import type { Cluster } from '../cluster/api.js';
import type { Assess } from '../health/health.js';
import type { Inventory } from '../inventory/inventory.js';
import type { WebhookConfiguration } from '../kube/types.js';
import type { Redactor } from '../model/redactor.js';
import type { Autoscalers } from './apply/autoscalers.js';
import type { Catalog } from './declare/catalog.js';
import type { LiveObjects } from './live.js';
import type { Policy } from './policy.js';
import type { DataGuard } from './prune/data-guard.js';

/** The client, the facts and the caches of one `Planner`. It never leaves this folder. */
export interface PlanContext {
  cluster: Cluster;
  redactor: Redactor;
  assess: Assess;
  policy: Policy;
  /** For objects that name none. */
  namespace: string;
  inventory: Inventory;
  catalog: Catalog;
  live: LiveObjects;
  autoscalers: Autoscalers;
  mutatingWebhooks: WebhookConfiguration[];
  dataGuard: DataGuard;
  /** Namespaces that this run has yet to create. */
  missingNamespaces: Set<string>;
  /** Namespaces that this run has created. What a controller has put there since belongs to nobody else. */
  createdNamespaces: Set<string>;
  /** Kinds, by namespace, for which a dry run was forbidden: asking again for each object would be a waste. */
  forbidden: Set<string>;
}
