// Whether a wait for readiness is over. Pure: readiness-wait.ts supplies the observations, the time and the lookups.
import type { Assessment } from '../health/diagnosis/causes.js';
import { AWAITS_FIRST_POD, mayAwaitFirstPod } from '../health/diagnosis/pvc.js';
import { sentence, UNKNOWN, UNOBSERVED } from '../health/health.js';
import { ownsPods } from '../kube/pods.js';
import { FIRST_STATUS_MS, gaveUpEarlier, holdOf, type WaitStart } from './freshness.js';
import {
  graceEndsAt,
  hasFault,
  initialGrace,
  mayBeFixedByOthers,
  trackFaults,
  trackLookup,
  withoutRetriedPods,
} from './grace.js';
import type { DeployActivity, GraceState } from './grace.js';
import { staysUpUntil, trackUptime, type Uptime } from './stay-up.js';

const PVC_LOOKUP_EVERY_MS = 2000;
const FIRST_FAULT_LOOKUP_DELAY_MS = 1000;
const LONGEST_FAULT_LOOKUP_DELAY_MS = 15_000;

/** A question that only further reads can answer. */
export interface EvidenceLookup {
  question: 'is-fault' | 'awaits-first-pod';
  assessment: Assessment;
}

export interface Observation {
  assessment: Assessment;
  deploy: DeployActivity;
  /** The lookup that has just ended. Its answer is undefined if nothing could be read. */
  evidence?: EvidenceLookup & { answer: boolean | undefined };
}

/** `reviewAt` is when to decide again if neither the object nor its pods change. */
export type WaitDecision =
  | { action: 'wait'; message: string; reviewAt: number }
  | { action: 'look-up'; message: string; reviewAt: number; lookup: EvidenceLookup }
  | { action: 'ready'; message: string }
  | { action: 'fail'; assessment: Assessment };

export interface WaitState {
  start: WaitStart;
  grace: GraceState;
  /** As last observed. */
  assessment: Assessment;
  /** When a container was last seen to have crashed. */
  lastCrash?: Assessment;
  uptime: Uptime;
  isLookingUp?: boolean;
  pvcLookupAt: number;
  faultLookupAt: number;
  /** How many lookups of a fault have ended. */
  faultLookups: number;
}

export function initialState(start: WaitStart, failureGrace: number): WaitState {
  const grace = initialGrace(failureGrace, start.startedAt);
  const assessment = { object: start.live, health: UNOBSERVED, podFailures: [] };
  return { start, grace, assessment, uptime: {}, pvcLookupAt: 0, faultLookupAt: 0, faultLookups: 0 };
}

/** Gives a new state, so `decide` may amend it. */
function remember(previous: WaitState, { assessment, evidence }: Observation, now: number): WaitState {
  const state = {
    ...previous,
    assessment,
    lastCrash: assessment.podFailures[0]?.kind === 'crash' ? assessment : previous.lastCrash,
    grace: trackFaults(previous.grace, withoutRetriedPods(assessment), now),
    uptime: trackUptime(previous.uptime, previous.start, assessment, now),
    isLookingUp: previous.isLookingUp && !evidence,
  };
  if (evidence?.question !== 'is-fault') return state;
  const grace = trackLookup(state.grace, evidence.assessment, evidence.answer === true, now);
  const delay = Math.min(FIRST_FAULT_LOOKUP_DELAY_MS * 2 ** state.faultLookups, LONGEST_FAULT_LOOKUP_DELAY_MS);
  return { ...state, grace, faultLookupAt: now + delay, faultLookups: state.faultLookups + 1 };
}

/** What a timeout explains. A container without a probe looks healthy between two crashes. */
export function assessmentAtTimeout({ assessment, lastCrash, uptime }: WaitState): Assessment {
  return (uptime.since !== undefined && lastCrash) || assessment;
}

function waitingMessageOf({ object, health, podFailures: [worst] }: Assessment): string {
  if (!worst || !ownsPods(object)) return health.message;
  return `${health.message} ${sentence(`Pod ${worst.pod.metadata.name}`, worst.summary)}`.trim();
}

export function decide(previous: WaitState, observation: Observation, now: number): [WaitState, WaitDecision] {
  const { assessment, deploy, evidence } = observation;
  const { object, health } = assessment;
  const state = remember(previous, observation, now);
  const { start, grace } = state;
  if (health.final || (health.gaveUp && !gaveUpEarlier(start, health))) return [state, { action: 'fail', assessment }];

  const hold = holdOf(start, assessment, staysUpUntil(state.uptime, assessment));
  if (hold && now >= hold.until) {
    // An object that was ready from the start is no progress of the deploy.
    if (health.state === 'ready' && object !== start.live) state.grace = { ...grace, progressedAt: now };
    return [state, { action: 'ready', message: (health.tentative ? UNKNOWN : health).message }];
  }
  // If nothing can be read, a PVC that no provisioner has taken up after a moment is taken to await its first pod.
  if (evidence?.question === 'awaits-first-pod' && (evidence.answer ?? now > start.startedAt + FIRST_STATUS_MS))
    return [state, { action: 'ready', message: AWAITS_FIRST_POD }];

  const endsAt = graceEndsAt(grace, deploy);
  const isHopeless = hasFault(grace) && !mayBeFixedByOthers(grace, deploy);
  if (now >= endsAt && isHopeless && evidence?.question === 'is-fault' && evidence.answer)
    return [state, { action: 'fail', assessment: evidence.assessment }];
  // Lookups back off while they cannot end the wait. They go on, as others ask whether this object is starting.
  const lookupAt = Math.max(endsAt, isHopeless ? 0 : state.faultLookupAt);
  const faultAt = hasFault(grace) ? endsAt : lookupAt;

  // While a hold lasts, a timeout gives its reason in place of the good status.
  if (hold) state.assessment = { ...assessment, health: { state: 'unknown', message: hold.why } };
  const pvcAt = !hold && mayAwaitFirstPod(object) ? state.pvcLookupAt : Infinity;
  const message = hold?.why ?? waitingMessageOf(assessment);
  const wait = { action: 'wait', message, reviewAt: Math.min(hold?.until ?? Infinity, faultAt, pvcAt) } as const;
  if (state.isLookingUp || now < Math.min(pvcAt, lookupAt)) return [state, wait];

  const question = now >= pvcAt ? 'awaits-first-pod' : 'is-fault';
  if (now >= pvcAt) state.pvcLookupAt = now + PVC_LOOKUP_EVERY_MS;
  state.isLookingUp = true;
  const lookup = { question, assessment: withoutRetriedPods(state.assessment) } as const;
  return [state, { ...wait, action: 'look-up', lookup }];
}
