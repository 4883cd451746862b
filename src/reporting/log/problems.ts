import { formatSource } from '../../model/manifest.js';
import type { Diagnosis, ObjectReport } from '../../model/report.js';
import { labelOf } from '../objects.js';
import { plainLinesOf, titleOf, type ObjectGroup } from '../problems.js';
import { firstOf } from '../text.js';
import { indented, type Problem, type Line } from './screen.js';

const MOST_NAMED = 10;

/** Everything that is known of one problem: cause, place, events, logs and what to do. */
export function problemFromObjects(group: ObjectGroup, severity: Problem['severity']): Problem {
  const [first] = group;
  const places =
    group.length > 1 ? memberLines(group) : first.source ? [{ text: `  in ${formatSource(first.source)}` }] : [];
  return {
    severity,
    message: `${titleOf(group)}${first.message && `: ${first.message}`}`,
    source: first.source,
    details: [...places, ...(first.diagnosis ? evidenceLines(first.diagnosis) : [])],
  };
}

export function unfinishedLines(group: ObjectGroup): Line[] {
  return [...indented(`${titleOf(group)}: ${group[0].message}`, '', 'yellow'), ...(group[1] ? memberLines(group) : [])];
}

function memberLines(objects: readonly ObjectReport[]): Line[] {
  const describe = (object: ObjectReport): string =>
    labelOf(object) + (object.source ? ` at ${formatSource(object.source)}` : '');
  return firstOf(objects, MOST_NAMED, describe, String).map((text) => ({ text: `  ${text}` }));
}

function evidenceLines({ events, logs, hints }: Diagnosis): Line[] {
  const section = (title: string, texts: readonly string[], indent: string): Line[] =>
    texts.length > 0 ? [{ text: `  ${title}:`, tone: 'bold' }, ...texts.flatMap((text) => indented(text, indent))] : [];
  return [
    ...section('Events', events, '    '),
    ...logs.flatMap((log) =>
      section(`Log of container ${log.container} in pod ${log.pod}`, plainLinesOf(log), '    | '),
    ),
    ...section('Next', hints, '    '),
  ];
}
