// The input `restart`.
import { matches, type ObjectId, type Selector } from '../../model/object.js';
import type { RestartSelector } from '../../model/settings.js';

function precisionOf(selector: Selector | undefined): number {
  return [selector?.kind, selector?.name, selector?.namespace].filter(Boolean).length;
}

/** The most exact entry that selects the workload. Of two that are as exact, it is the exemption. */
export function restartSelectorFor(id: ObjectId, entries: readonly RestartSelector[]): RestartSelector | undefined {
  return entries
    .filter(({ selector }) => !selector || matches(selector, id))
    .sort((a, b) => precisionOf(b.selector) - precisionOf(a.selector) || +b.exempts - +a.exempts)[0];
}
