// Rewrites a chart's templates so that they ask kapply for what Helm would make up. They ask with `lookup`, the one
// function that reaches out of a render. No line is added to a template, so errors keep their line numbers.
import { digestOf } from '../model/json.js';
import { packChart, unpackChart, type ChartFiles } from './files.js';
import { UNKNOWN_PART } from './generated/certificates.js';
import { GENERATORS, STAND_IN, type Generator } from './generated/functions.js';
import { callsIn, type Span, type TemplateCall, type Wanted } from './template-calls.js';
import { QUESTIONS } from './view.js';

/** What a rewritten template asks. A `site` names one call in the text of the chart. */
export type Question =
  | { type: 'release' }
  /** Its text is in base64, as JSON would change bytes that are not UTF-8. */
  | { type: 'tpl'; site: string; text: string }
  | { type: 'call'; site: string; name: string; args: unknown[] }
  /** Follows a `call` that got no value, with the one that Sprig has made. */
  | { type: 'result'; value: unknown };

/** These take the present time for a date that is not one, such as `.Release.Time`, which Helm 3 has dropped. */
const DATE_FUNCTIONS: Record<string, { count: number; dateArgument: number }> = {
  date: { count: 2, dateArgument: 1 },
  dateInZone: { count: 3, dateArgument: 1 },
  date_in_zone: { count: 3, dateArgument: 1 },
  htmlDate: { count: 1, dateArgument: 0 },
  htmlDateInZone: { count: 2, dateArgument: 0 },
};

/** Each function that is called through a definition of kapply's. */
const WRAPPED = new Map<string, Pick<Generator, 'argumentCount' | 'conversion'>>([
  ...Object.entries(GENERATORS),
  ...Object.entries(DATE_FUNCTIONS).map(([name, { count }]) => [name, { argumentCount: count }] as const),
  ['buildCustomCert', { argumentCount: 2, conversion: 'fromJson' }],
]);

const NAMES = [...WRAPPED.keys(), 'keys', 'values', 'tpl'];
const MENTION = `\\b(${NAMES.join('|')})\\b`;

const TEMPLATE = /^(charts\/[^/]+\/)*templates\//;
const PACKED_SUBCHART = /^(charts\/[^/]+\/)*charts\/[^/]+\.tgz$/;

const wanted: Wanted = (name) =>
  WRAPPED.get(name)?.argumentCount === 0 ? 'nothing' : NAMES.includes(name) ? 'arguments' : undefined;

type Edit = Span & { text: string };

function insertion(at: number, text: string): Edit {
  return { start: at, end: at, text };
}

/** `list` collects the arguments, a piped one too, so each is still evaluated once. */
function editsOf({ name, at, head, operands, isPiped }: TemplateCall, site: string): Edit[] {
  const [first] = operands;
  const count = wanted(name) === 'nothing' ? 0 : operands.length + Number(isPiped);
  const end = operands.at(-1)?.end ?? at.end;
  if (name === 'tpl')
    return first ? [insertion(first.start, `(include "kapply.tpl" (list "${site}" `), insertion(first.end, '))')] : [];
  // Go goes through a map in another order each time. `include` gives only text, so the result comes back in its argument.
  if (name === 'keys' || name === 'values') {
    const open = insertion(head, `(and (include "kapply.sorted" ($kapply := `);
    return [open, { ...at, text: 'list' }, insertion(end, ` | dict "maps")) $kapply).${name}`)];
  }

  const { argumentCount, conversion } = WRAPPED.get(name) ?? {};
  // Helm reports the wrong number of arguments.
  if (count !== argumentCount) return [];
  const [opening, tail] = [`list "${site}"`, ` | include "kapply.${name}"${conversion ? ` | ${conversion}` : ''}`];
  return count === 0 ? [{ ...at, text: `(${opening}${tail})` }] : [{ ...at, text: opening }, insertion(end, tail)];
}

/** A site is named after its action and the key before it, and not after its line, so that it keeps its name when the file is edited elsewhere. */
export function rewriteTemplate(text: string, file: string): string {
  if (!new RegExp(MENTION).test(text)) return text;
  const counts = new Map<string, number>();
  const edits = callsIn(text, wanted).flatMap((call) => {
    const { start, end } = call.action;
    const [key = ''] = /^[^\n:={]*[:=]/.exec(text.slice(text.lastIndexOf('\n', start) + 1, start)) ?? [];
    const action = `${key}${call.name}${text.slice(start, end)}`.replace(/\{\{-?|-?\}\}|\s/g, '');
    counts.set(action, (counts.get(action) ?? 0) + 1);
    return editsOf(call, digestOf([file, action, counts.get(action)]).slice(0, 12));
  });
  let [rewritten, done] = ['', 0];
  for (const edit of edits.sort((a, b) => a.start - b.start || a.end - b.end)) {
    rewritten += text.slice(done, edit.start) + edit.text;
    done = edit.end;
  }
  return rewritten + text.slice(done);
}

export interface RewrittenChart {
  files: ChartFiles;
  /** How many folders lie above its deepest file, in packed subcharts too. */
  depth: number;
  /** The files in each `crds/`. */
  crds: Buffer[];
  /** A template calls a generating function. Text for `tpl` may do so as well. */
  generates: boolean;
  /** A file may read `.Release.Revision`. */
  readsRevision: boolean;
}

/** Any text may reach `tpl`. A chart may also hand `.Release` on as a whole. */
export function mayReadRevision(text: string): boolean {
  return /\bRevision\b|\.Release\b(?!\.)|"Release"/.test(text);
}

/** An archive that cannot be unpacked is Helm's to report, unless `.helmignore` leaves it out. */
function tryToUnpack(archive: Buffer): ChartFiles | undefined {
  try {
    return unpackChart(archive);
  } catch {
    return undefined;
  }
}

export function rewriteChart(original: ChartFiles, root = ''): RewrittenChart {
  const chart: RewrittenChart = {
    files: new Map(original),
    depth: 0,
    crds: [],
    generates: false,
    readsRevision: false,
  };
  for (const [path, content] of original) {
    chart.depth = Math.max(chart.depth, `${root}${path}`.split('/').length);
    if (/^(charts\/[^/]+\/)*crds\//.test(path)) chart.crds.push(content);
    else if (!path.endsWith('.md')) chart.readsRevision ||= mayReadRevision(content.toString('latin1'));
    if (TEMPLATE.test(path)) {
      // Latin-1 gives every byte back as it was.
      const text = rewriteTemplate(content.toString('latin1'), root + path);
      chart.generates ||= /\| include "kapply\./.test(text);
      chart.files.set(path, Buffer.from(text, 'latin1'));
    }
    const packed = PACKED_SUBCHART.test(path) && tryToUnpack(content);
    if (!packed) continue;
    const subchart = rewriteChart(packed, `${root}${path.replace(/(-v?\d+\.\d+[^/]*)?\.tgz$/, '')}/`);
    chart.files.set(path, packChart(subchart.files, 'chart'));
    chart.depth = Math.max(chart.depth, subchart.depth);
    chart.crds.push(...subchart.crds);
    chart.generates ||= subchart.generates;
    chart.readsRevision ||= subchart.readsRevision;
  }
  return chart;
}

function ask(question: string): string {
  return `(lookup "${QUESTIONS.group}/${QUESTIONS.version}" "${QUESTIONS.kind}" "" (dict ${question} | toJson | printf "%x"))`;
}

function define(name: string, actions: string[]): string {
  return [`define "kapply.${name}"`, ...actions, 'end'].map((action) => `{{ ${action} }}`).join('');
}

/** A definition gets the list of its site and its arguments. */
function argumentsOf(count: number): string[] {
  return Array.from({ length: count }, (_, index) => `(index . ${index + 1})`);
}

function defineDateFunction(name: string, args: string[], dateArgument: number): string {
  return define(name, [
    `$date := ${args[dateArgument]}`,
    'if not (has (typeOf $date) (list "time.Time" "*time.Time" "int" "int32" "int64"))',
    `$date = list (first .) | include "kapply.now" | ${WRAPPED.get('now')?.conversion}`,
    'end',
    `${name} ${args.with(dateArgument, '$date').join(' ')}`,
  ]);
}

/** Sprig is called only for a value that kapply does not have, as a key takes long to make. */
function defineGenerator(name: string, { argumentCount, conversion, issuerArgument }: Generator): string {
  const args = argumentsOf(argumentCount).map((argument, index) =>
    index === issuerArgument ? `(buildCustomCert (b64enc ${argument}.Cert) (b64enc ${argument}.Key))` : argument,
  );
  return define(name, [
    `$answer := ${ask(`"type" "call" "site" (first .) "name" "${name}" "args" (rest .)`)}`,
    'if not (hasKey $answer "value")',
    `$answer = ${ask(`"type" "result" "value" (${name} ${args.join(' ')})`)}`,
    'end',
    conversion === 'fromJson' ? 'toJson $answer.value' : '$answer.value',
  ]);
}

const DEFINITIONS = [
  ...Object.entries(GENERATORS).map(([name, generator]) => defineGenerator(name, generator)),
  ...Object.entries(DATE_FUNCTIONS).map(([name, { count, dateArgument }]) =>
    defineDateFunction(name, argumentsOf(count), dateArgument),
  ),
  define('tpl', [
    `if regexMatch \`(?s)\\{\\{.*${MENTION}\` (last .)`,
    `${ask('"type" "tpl" "site" (first .) "text" (last . | b64enc)')}.text | b64dec`,
    'else',
    'last .',
    'end',
  ]),
  define('sorted', [
    '$keys := list',
    '$values := list',
    'range $index, $_ := .maps',
    '$map := index $.maps $index',
    'range (keys (index $.maps $index) | sortAlpha)',
    '$keys = append $keys .',
    '$values = append $values (index $map .)',
    'end',
    'end',
    '$_ := set (set . "keys" (toStrings $keys)) "values" $values',
    'true',
  ]),
  // Sprig would refuse the certificates that only stand for others.
  define('buildCustomCert', [
    '$pair := dict "Cert" (b64dec (index . 1)) "Key" (b64dec (index . 2))',
    `if regexMatch "${STAND_IN}|${UNKNOWN_PART}" (toJson $pair)`,
    'toJson $pair',
    'else',
    'buildCustomCert (index . 1) (index . 2) | toJson',
    'end',
  ]),
].join('');

/** `helm template` always gives revision 1, but `.Release` is one map for all templates. */
const SET_RELEASE = [
  `$release := ${ask('"type" "release"')}`,
  '$_ := set .Release "Revision" (int $release.revision)',
  '$_ = set .Release "IsUpgrade" $release.isUpgrade',
  '$_ = set .Release "IsInstall" (not $release.isUpgrade)',
]
  .map((action) => `{{ ${action} }}`)
  .join('');

/** Helm renders the templates with the deepest paths first: see `sortTemplates` in its pkg/engine/engine.go. */
export function withFirstTemplate(files: ChartFiles, depth: number, text: string): ChartFiles {
  return new Map(files).set(
    `templates/${'k/'.repeat(depth)}kapply.yaml`,
    Buffer.from(DEFINITIONS + SET_RELEASE + text),
  );
}
