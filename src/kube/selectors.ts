// The label selectors of workloads, as queries for their pods.
import { groupBy } from '../model/collections.js';
import { isKind } from './kinds.js';
import { itemsOf, type PodOwner } from './types.js';

/** A ReplicationController's selector is a plain map of labels. */
function selectorOf(owner: PodOwner): { labels: Record<string, string | undefined>; expressions: string[] } {
  if (isKind(owner, 'ReplicationController')) return { labels: owner.spec?.selector ?? {}, expressions: [] };
  const { matchLabels = {}, matchExpressions } = owner.spec?.selector ?? {};
  const expressions = itemsOf(matchExpressions).map(({ key, operator, values = [] }) => {
    if (operator === 'Exists' || operator === 'DoesNotExist') return `${operator === 'Exists' ? '' : '!'}${key}`;
    return `${key} ${operator?.toLowerCase()} (${values.join(',')})`;
  });
  return { labels: matchLabels, expressions };
}

/** The same for workloads whose selectors differ only in the values of their labels, so that they can share a query. */
function selectorShapeOf(owner: PodOwner): string {
  const { labels, expressions } = selectorOf(owner);
  return [owner.kind, owner.metadata.namespace, ...Object.keys(labels).sort(), ...expressions].join(',');
}

export type OwnerBatch = [PodOwner, ...PodOwner[]];

/** Keeps a shared selector within the length of URL that proxies take. */
const MOST_PER_QUERY = 40;

/** As few batches as will do, each of workloads of one kind that can share a query for their pods. */
export function batchesBySelector(owners: PodOwner[]): OwnerBatch[] {
  return [...groupBy(owners, selectorShapeOf).values()].flatMap((group) => {
    const batches = groupBy(group.entries(), ([index]) => Math.floor(index / MOST_PER_QUERY));
    return [...batches.values()].map((batch) => batch.map(([, owner]) => owner) as typeof group);
  });
}

/** Finds the pods of one workload, or of several with the same shape of selector. */
export function podQueryOf(owners: OwnerBatch): { namespace?: string; labelSelector: string } {
  const { labels, expressions } = selectorOf(owners[0]);
  const terms = Object.keys(labels).map((key) => {
    const values = new Set(owners.map((owner) => selectorOf(owner).labels[key]));
    return `${key} in (${[...values].join(',')})`;
  });
  return { namespace: owners[0].metadata.namespace, labelSelector: [...terms, ...expressions].join(',') };
}
