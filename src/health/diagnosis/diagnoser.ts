import { referencesOf } from '../../kube/pods.js';
import { SECRETS } from '../../kube/resources.js';
import type { PodSpec } from '../../kube/types.js';
import { textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import type { Redactor } from '../../model/redactor.js';
import type { Diagnosis } from '../../model/report.js';
import type { Settings } from '../../model/settings.js';
import type { Trouble } from '../pod-trouble.js';
import { blocksUpdate, isOutdated } from '../stuck-pods.js';
import { isAlike, recentEventsOf, type Subject } from './causes.js';
import type { ClusterEvent, Evidence } from './evidence.js';

const LOG_LINES = 25;
const LONGEST_LINE = 1000;
const MOST_EVENTS = 10;
const MOST_PODS = 3;
/** When a whole deploy fails, further logs would only slow the report down. */
const MOST_LOGS = 50;

/** Events that quote what ran in the container. */
const ECHOING_EVENT = /^(Unhealthy|ProbeWarning|FailedPostStartHook|FailedPreStopHook)$/;

/** The last of each reason, as the kubelet repeats itself with small changes. */
function eventLines(object: KubeObject, events: ClusterEvent[], textOf: (event: ClusterEvent) => string): string[] {
  const warnings = events.filter(({ isWarning }) => isWarning);
  const latest = new Map(warnings.map((event) => [`${event.reason} ${event.message.slice(0, 20)}`, event]));
  const name = `${object.kind}/${object.metadata.name}`;
  return [...latest.values()].map((event) => `${name}: ${event.reason}: ${cut(textOf(event).replace(/\s+/g, ' '))}`);
}

function cut(line: string): string {
  return line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line;
}

/** Gathers the evidence behind a cause, and keeps out of it the secrets that a pod may echo. */
export class Diagnoser {
  private logsRead = 0;

  constructor(
    private readonly evidence: Evidence,
    private readonly redactor: Redactor,
    private readonly podLogs: Settings['podLogs'],
  ) {}

  async diagnose({ object, troubles }: Omit<Subject, 'health'>): Promise<Diagnosis> {
    const distinct: Trouble[] = [];
    for (const trouble of troubles) {
      if (distinct.length < MOST_PODS && !distinct.some((other) => isAlike(other, trouble))) distinct.push(trouble);
    }
    const [own, ...parts] = await Promise.all([
      troubles[0]?.pod === object ? [] : recentEventsOf(this.evidence, object),
      ...distinct.map((trouble) => this.diagnosePod(trouble)),
    ]);
    const events = [...eventLines(object, own, this.plainText), ...parts.flatMap((part) => part.events)];
    return {
      events: events.slice(0, MOST_EVENTS),
      logs: parts.flatMap((part) => part.logs),
      hints: [...stuckPodHints(object, troubles), ...parts.flatMap((part) => part.hints)],
    };
  }

  private readonly plainText = ({ message }: ClusterEvent): string => this.redactor.clean(message);

  private async diagnosePod(trouble: Trouble): Promise<Diagnosis> {
    const { pod, container, kind, restarts, termination } = trouble;
    const hasRun = container !== undefined && (kind === 'crash' || kind === 'unready');
    const [events, mayEcho] = await Promise.all([this.evidence.eventsOf(pod), hasRun && this.learnSecrets(pod)]);
    const lines = eventLines(pod, events ?? [], (event) => {
      if (!ECHOING_EVENT.test(event.reason)) return this.plainText(event);
      return mayEcho
        ? this.redactor.cleanEcho(event.message)
        : `${/^[A-Za-z ]*/.exec(event.message)?.[0]} (output withheld)`;
    });
    if (!hasRun) return { events: lines, logs: [], hints: [] };

    const { name, namespace = '' } = pod.metadata;
    // The kubelet gives the last run's lines by itself, unless another has begun.
    const query = { container, tailLines: LOG_LINES, previous: kind === 'unready' && Boolean(restarts) };
    const text =
      mayEcho && this.logsRead++ < MOST_LOGS ? await this.evidence.logs({ namespace, name }, query) : undefined;
    const lastWords = mayEcho ? (textAt(termination, 'message') ?? '').trim() : '';
    // Cleaned as a whole, for a secret may span lines.
    const shown = this.redactor.cleanEcho(
      [text?.trimEnd(), text?.includes(lastWords) ? '' : lastWords].filter(Boolean).join('\n'),
    );
    const command = `kubectl logs ${name} -c ${container} -n ${namespace}${query.previous ? ' --previous' : ''}`;
    return {
      events: lines,
      logs: shown ? [{ pod: name, container, lines: shown.split(/\r?\n/).slice(-LOG_LINES).map(cut) }] : [],
      hints: text === undefined ? [`To read its log: ${command}`] : [],
    };
  }

  /** Teaches the redactor the pod's Secrets, and says whether what the pod wrote may then be shown. */
  private async learnSecrets(pod: KubeObject): Promise<boolean> {
    if (this.podLogs === 'never') return false;
    const namespace = pod.metadata.namespace ?? '';
    const names = referencesOf(pod.spec as PodSpec).flatMap(({ kind, name }) => (kind === 'Secret' ? [name] : []));
    const secrets = await Promise.all(names.map((name) => this.evidence.get(SECRETS, { namespace, name })));
    for (const secret of secrets) if (secret) this.redactor.addSecret(secret);
    return this.podLogs === 'always' || !secrets.includes(undefined);
  }
}

function stuckPodHints(object: KubeObject, troubles: Trouble[]): string[] {
  if (object.kind !== 'StatefulSet') return [];
  const names = troubles.flatMap(({ pod }) =>
    isOutdated(object, pod) && blocksUpdate(object, pod) ? pod.metadata.name : [],
  );
  const command = `kubectl delete pod ${names.join(' ')} -n ${object.metadata.namespace}`;
  return names.length > 0 ? [`A StatefulSet does not replace an outdated pod that is not ready. Run: ${command}`] : [];
}
