import { formatSource } from '../../model/manifest.js';
import type { Diagnosis, ObjectReport } from '../../model/report.js';
import { labelOf } from '../objects.js';
import { plainLinesOf, titleOf, type Alike } from '../problems.js';
import { firstOf } from '../text.js';
import { indented, type Complaint, type Line } from './screen.js';

const MOST_NAMED = 10;

/** Everything that is known of one problem: cause, place, events, logs and what to do. */
export function complaintOf(alike: Alike, severity: Complaint['severity']): Complaint {
  const [first] = alike;
  const places =
    alike.length > 1 ? memberLines(alike) : first.source ? [{ text: `  in ${formatSource(first.source)}` }] : [];
  return {
    severity,
    message: `${titleOf(alike)}${first.message && `: ${first.message}`}`,
    source: first.source,
    details: [...places, ...(first.diagnosis ? evidenceLines(first.diagnosis) : [])],
  };
}

export function unfinishedLines(alike: Alike): Line[] {
  return [...indented(`${titleOf(alike)}: ${alike[0].message}`, '', 'yellow'), ...(alike[1] ? memberLines(alike) : [])];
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
