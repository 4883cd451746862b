// Judges the counts and revisions in a part of a status as those of a workload would be judged.
import { numberAt, textAt } from '../../model/json.js';
import { counted } from '../../model/text.js';
import { progressing, ready, UNOBSERVED, type Health } from '../health.js';
import { observedGenerationIn } from '../status.js';
import { countsIn, isRunningThing, type Counts } from './counts.js';
import type { Part, Parts } from './parts.js';
import { isAutoscaled, isSharded, leftOutdated, likelyWantedOf, wantedOf } from './wishes.js';

/** The revision that runs, and the one that is rolled out. */
const REVISIONS = [
  ['currentRevision', 'updateRevision'],
  ['currentRevision', 'updatedRevision'],
  ['currentRevision', 'desiredRevision'],
  ['currentHash', 'updateHash'],
  ['latestReadyRevisionName', 'latestCreatedRevisionName'],
] as const;

interface Counted {
  subject: string;
  counts: Counts;
  wanted?: number;
}

function wantedBy({ spec }: Part, subject: string, counts: Counts, isOnlySubject: boolean): number | undefined {
  const { desired, total, size } = counts;
  const inSpec = wantedOf(spec, subject);
  if (desired !== undefined) return desired;
  if (inSpec !== undefined) return isSharded(spec) ? Math.max(inSpec, total ?? 0) : inSpec;
  return (
    total ?? size ?? (isOnlySubject && /^(|instance|member|node)$/.test(subject) ? likelyWantedOf(spec) : undefined)
  );
}

function judge(part: Part, { subject, counts, wanted }: Counted): Health | undefined {
  const { total = 0, unready = 0, allocated = 0, updatedAndReady, updated = updatedAndReady, desiredUpdated } = counts;
  const noun = subject || 'replica';
  const tooFew = (have: number | undefined, want: number, state: string): Health | undefined =>
    have !== undefined && have < want ? progressing(`${have} of ${counted(want, noun)} ${state}.`) : undefined;
  const notReady =
    unready > 0 && isRunningThing(subject) ? progressing(`${counted(unready, noun)} not ready.`) : undefined;
  if (wanted === undefined) return notReady;

  const outdated = leftOutdated(part.spec, wanted);
  const toUpdate = desiredUpdated ?? wanted - outdated;
  const isReady = counts.ready ?? (outdated > 0 ? undefined : updatedAndReady);
  // Only a status that counts updated replicas is sure to count nothing but this workload's own.
  const extra = counts.updated === undefined ? 0 : Math.max(total, counts.ready ?? 0) - wanted;
  return (
    tooFew(updated, toUpdate, 'updated') ??
    tooFew(isReady === undefined ? undefined : isReady + allocated, Math.max(wanted, total), 'ready') ??
    tooFew(updatedAndReady, toUpdate, 'updated and ready') ??
    (extra > 0 ? progressing(`${counted(extra, `old ${noun}`)} still to stop.`) : undefined) ??
    notReady ??
    (isReady === undefined ? undefined : ready())
  );
}

function countedIn(part: Part): Counted[] {
  const subjects = [...countsIn(part.status)];
  const isOnly = subjects.filter(([, counts]) => counts.ready !== undefined).length <= 1;
  return subjects.map(([subject, counts]) => ({ subject, counts, wanted: wantedBy(part, subject, counts, isOnly) }));
}

function replicasIn(part: Part): Counts {
  return countsIn(part.status).get('') ?? {};
}

function revisionSignals(part: Part): Health[] {
  if (leftOutdated(part.spec, replicasIn(part).total ?? 1) > 0) return [];
  return REVISIONS.flatMap(([running, next]) => {
    const [from, to] = [textAt(part.status, running), textAt(part.status, next)];
    return from && to && from !== to ? progressing(`Its ${running} is ${from}, and not yet ${to}.`) : [];
  });
}

/** What the counts and revisions say outright. */
export function countSignals(part: Part): Health[] {
  const isBehind = (observedGenerationIn(part.status) ?? Infinity) < (numberAt(part.status, 'generation') ?? 0);
  return [
    ...(isBehind ? [UNOBSERVED] : []),
    ...countedIn(part).flatMap((each) => judge(part, each) ?? []),
    // A StatefulSet that an operator updates by deleting pods keeps its old `currentRevision`, so counts go first.
    ...(replicasIn(part).updated === undefined ? revisionSignals(part) : []),
  ];
}

/** Kubernetes leaves out a count of zero, and so do most copies of its types. */
function withNoReadyCount(part: Part): (Counted & { wanted: number })[] {
  const subjects = countedIn(part).filter(({ subject }) => isRunningThing(subject));
  if (subjects.some(({ counts }) => (counts.ready ?? counts.updatedAndReady ?? counts.unready) !== undefined))
    return [];
  return subjects.flatMap(({ wanted, ...rest }) => (wanted ? { ...rest, wanted } : []));
}

function noneReady({ subject, wanted }: Counted & { wanted: number }): Health {
  return progressing(`0 of ${counted(wanted, subject || 'replica')} ready.`);
}

/** A count of ready replicas that another item of the same list has is zero where it is left out. */
export function siblingSignals(parts: Part[]): (part: Part) => Health[] {
  const counting = parts.filter((part) => part.path.length > 1 && replicasIn(part).ready !== undefined);
  const holders = new Set(counting.map(({ holder }) => holder));
  return (part) => (holders.has(part.holder) ? withNoReadyCount(part).map(noneReady) : []);
}

/** What a copy of a workload's status implies. A controller that calls the whole ready knows better. */
export function impliedSignals(part: Part): Health[] {
  const isCopy = ({ counts }: Counted): boolean => counts.updated !== undefined || 'updateRevision' in part.status;
  return [...withNoReadyCount(part).filter(isCopy).map(noneReady), ...revisionSignals(part)];
}

/** For a status with no verdict: a count that has nothing to be compared with. */
export function weakCountSignals(part: Part): Health[] {
  const { status, spec } = part;
  const readyReplicas = numberAt(status, 'readyReplicas') ?? numberAt(status, 'availableReplicas');
  if (readyReplicas !== undefined) {
    if (
      isAutoscaled(spec) ||
      countedIn(part).some(({ wanted, counts }) => wanted !== undefined && counts.ready !== undefined)
    )
      return [];
    return [readyReplicas > 0 ? ready() : progressing('No replica is ready.')];
  }
  const numbers = Object.entries(status).filter(
    ([field, value]) => typeof value === 'number' && !/generation/i.test(field),
  );
  return withNoReadyCount(part).flatMap((each) => {
    const { subject, counts, wanted } = each;
    const have = counts.current ?? counts.total ?? (numbers.length === 1 && counts.desired ? 0 : wanted);
    if (have < wanted) return progressing(`${have} of ${counted(wanted, subject || 'replica')} created.`);
    return 'replicas' in status
      ? { ...progressing('It does not say how many replicas are ready.'), tentative: true }
      : [];
  });
}

/** Such an object may call itself unavailable for good. */
export function isScaledToZero([top, ...inner]: Parts): boolean {
  const { total, ready: readyCount } = replicasIn(top);
  const hasNone = (total ?? readyCount) === 0 && !readyCount;
  return wantedOf(top.spec, '') === 0 && hasNone && inner.flatMap(countSignals).every(({ state }) => state === 'ready');
}
