// Reads the counts that a status has copied from a Deployment, a StatefulSet or a DaemonSet, under any of their names.
import { isList, type JsonRecord } from '../../model/json.js';
import { anyOf, wordsOf } from './vocabulary.js';

/** The counts of one subject. `ready` is the lowest of those for ready, available and the like. */
export interface Counts {
  desired?: number;
  total?: number;
  current?: number;
  size?: number;
  ready?: number;
  unready?: number;
  updated?: number;
  updatedAndReady?: number;
  desiredUpdated?: number;
  /** In use, and so no longer counted as ready, as in a pool of game servers. */
  allocated?: number;
}

const READY = 'ready available healthy running online';
const UPDATED = 'updated up_to_date';
const DESIRED = 'desired expected wanted requested target matched';

/** The first role whose patterns all match is that of a field. */
const ROLES: [keyof Counts, ...RegExp[]][] = [
  ['desiredUpdated', anyOf(DESIRED), anyOf(UPDATED)],
  ['desired', anyOf(DESIRED)],
  ['unready', anyOf('un(available|ready|healthy) not_(ready|available) degraded')],
  ['updatedAndReady', anyOf(UPDATED), anyOf(READY)],
  ['updated', anyOf(UPDATED)],
  ['ready', anyOf(READY)],
  ['allocated', anyOf('allocated reserved')],
  ['current', anyOf('current actual')],
  ['size', anyOf('^size$')],
  ['total'],
];
const ROLE_WORDS = new RegExp(ROLES.flatMap(([, ...patterns]) => patterns.map(({ source }) => source)).join('|'), 'g');
const PODS = /\b(replicas?|pods?|number( scheduled)?)\b/g;
const FILLERS = /\b(total|num|count|of|status|cluster(?= size)|size)\b/g;

/** Things that run. Of others, such as addresses or GPUs, "available" means free, and "updated" means edited. */
const RUNNING_THINGS = /^$|\b(instance|member|node|machine|shard|broker|server|worker|agent|component|runner)$/;

const FRACTION = /^(\d+) ?(?:\/|of) ?(\d+)(?: (?:pods |replicas )?ready)?$/i;

function countsInField(field: string, value: unknown): [subject: string, Counts] | undefined {
  const [, have, of] = (typeof value === 'string' && FRACTION.exec(value)) || [];
  if (typeof value !== 'number' && !isList(value) && !have) return undefined;
  const words = wordsOf(field);
  const role = ROLES.find(([, ...patterns]) => patterns.every((pattern) => pattern.test(words)))?.[0] ?? 'total';
  const rest = words.replace(ROLE_WORDS, '').replace(PODS, '').replace(FILLERS, '');
  const subject = rest.trim().replace(/\s+/g, ' ').replace(/s$/, '');
  const namesPods = words.search(PODS) >= 0;
  if (!namesPods && !RUNNING_THINGS.test(subject) && /\b(available|updated|running|online)\b/.test(words))
    return undefined;

  if (have && of) {
    if (role === 'updated') return [subject, { updated: +have, total: +of }];
    return role === 'ready' || RUNNING_THINGS.test(subject) ? [subject, { ready: +have, total: +of }] : undefined;
  }
  // Some operators list the names of the members that are ready, and of those that are not.
  const count = isList(value) && /^(un)?ready$/.test(role) && RUNNING_THINGS.test(subject) ? value.length : value;
  return typeof count === 'number' && Number.isInteger(count) ? [subject, { [role]: count }] : undefined;
}

/** Several rules ask for the counts of each part, and a status can have thousands of parts. */
const known = new WeakMap<JsonRecord, Map<string, Counts>>();

/** By subject: `worker` for `readyWorkerReplicas`, and the empty text for plain replicas or pods. */
export function countsIn(status: JsonRecord): ReadonlyMap<string, Counts> {
  const counts = known.get(status) ?? paired(readCounts(status));
  known.set(status, counts);
  return counts;
}

function readCounts(status: JsonRecord): Map<string, Counts> {
  const bySubject = new Map<string, Counts>();
  // In a pool or a quota, a bare `available` is what is left of the total, and `running` is one state among several.
  const isPool = Object.keys(status).some((field) =>
    /^(used|free|inUse|allocated|capacity|total|succeeded|completed)$/.test(field),
  );
  // A whole copy of a DaemonSet's status leaves this out until the first pod is updated.
  const leftOut = 'numberMisscheduled' in status && 'numberAvailable' in status ? { updatedNumberScheduled: 0 } : {};
  for (const [field, value] of Object.entries({ ...leftOut, ...status })) {
    const found = isPool && /^(available|running)$/.test(field) ? undefined : countsInField(field, value);
    if (!found) continue;
    const counts = bySubject.get(found[0]) ?? {};
    for (const [role, count] of Object.entries(found[1]) as [keyof Counts, number][]) {
      const combine = role === 'allocated' ? (a: number, b: number) => a + b : role === 'unready' ? Math.max : Math.min;
      counts[role] = counts[role] === undefined ? count : combine(counts[role], count);
    }
    bySubject.set(found[0], counts);
  }
  return bySubject;
}

/** In `ready: 2, instances: 3` only one of the two names its subject. */
function paired(bySubject: Map<string, Counts>): Map<string, Counts> {
  const plain = bySubject.get('');
  const named = [...bySubject].filter(([subject]) => subject && isRunningThing(subject));
  const [subject, counts] = named[0] ?? [];
  if (!plain || !subject || !counts || named.length > 1) return bySubject;
  const both = [plain, counts];
  const withReady = both.filter((each) => each.ready !== undefined);
  const withWanted = both.filter((each) => (each.desired ?? each.total ?? each.size) !== undefined);
  if (withReady.length !== 1 || withWanted.length !== 1 || withReady[0] === withWanted[0]) return bySubject;
  bySubject.delete('');
  return bySubject.set(subject, { ...plain, ...counts });
}

export function isRunningThing(subject: string): boolean {
  return RUNNING_THINGS.test(subject);
}
