// Helm installs `crds/`, each hook event and the templates in separate steps, so a chart may hold one object twice.
import { HelmAnnotation, neverAppliedEventsOf } from '../../helm/hooks.js';
import { CRD, isKind } from '../../kube/kinds.js';
import { groupBy } from '../../model/collections.js';
import type { Manifest } from '../../model/manifest.js';
import { annotationOf, idOf, keyOf } from '../../model/object.js';
import { Rank, rankOf } from '../order/rank.js';

function eventsOf({ object }: Manifest): string | undefined {
  return annotationOf(object, HelmAnnotation.hook)?.toLowerCase();
}

/** A chart's own `crds/` comes before those of its subcharts. A packed subchart has no file of its own. */
function depthOf({ source }: Manifest): number {
  return source.file.includes('crds/') ? source.file.split('/').length : Number.MAX_SAFE_INTEGER;
}

/** Those of one object's manifests that count. More than one is an error, which `Declarations` reports. */
function choose(manifests: Manifest[], isUpgrade: boolean | undefined): Manifest[] {
  const templates = manifests.filter(({ isFromCrdsFolder }) => !isFromCrdsFolder);
  if (templates.length === 0) return manifests.toSorted((a, b) => depthOf(a) - depthOf(b)).slice(0, 1);

  // A chart repeats a Secret or a ServiceAccount as a hook to have it before its Job. kapply does that for any.
  const ordinary = templates.filter((one) => !eventsOf(one));
  if (ordinary.length > 0)
    return ordinary.every(({ object }) => rankOf(idOf(object)) < Rank.workload) ? ordinary : templates;

  if (isUpgrade === undefined) return templates;
  const due = templates.filter((one) => eventsOf(one)?.includes(isUpgrade ? '-upgrade' : '-install'));
  return due.length > 0 ? due : templates.slice(0, 1);
}

/** `isUpgrade` is known for a chart. */
export function withoutRepeats(manifests: Manifest[], namespace: string, isUpgrade: boolean | undefined): Manifest[] {
  const keyIn = ({ object }: Manifest): string => {
    const id = idOf(object);
    return keyOf({ ...id, namespace: isKind(id, CRD) ? '' : id.namespace || namespace });
  };
  const applied = manifests.filter((one) => !neverAppliedEventsOf(eventsOf(one)));
  const repeated = [...groupBy(applied, keyIn).values()].filter((group) => group.length > 1);
  const dropped = new Set(repeated.flat());
  for (const chosen of repeated.flatMap((group) => choose(group, isUpgrade))) dropped.delete(chosen);
  return manifests.filter((one) => !dropped.has(one));
}
