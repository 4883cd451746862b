import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { load as parseYaml } from 'js-yaml';
import { execFile } from 'node:child_process';
import { delimiter } from 'node:path';
import { promisify } from 'node:util';
import { ensureHelm3, ensureTools } from '../../testbed/tools.js';
import { assign } from '../../src/helm/set-values.js';
import { parseSetLine } from '../../src/helm/set-line.js';
import { configMap, load } from '../manifests/support.js';
import { workspace } from '../support/workspace.js';

const SEED = Number(process.env.SEED ?? 1);

const pick = (...choices: string[]) => fc.constantFrom(...choices);
const KEY = pick('a', 'a', 'b', 'list', 'list', 'x\\.y', 'a\\=\\[', 'k,l', 'é \\"k\\"', '0', 'true', '<<', '__proto__');
const INDEX = pick('', '', '', '[0]', '[0]', '[1]', '[3]', '[+1]', '[01]', '[0][1]', '[2][0]');
const SCALAR = pick(
  ...[
    '',
    '',
    'true',
    'FALSE',
    'Null',
    'null',
    'yes',
    '~',
    '0',
    '-0',
    '+5',
    '-012',
    '007',
    '1.10',
    '1e3',
    '0x1F',
    '1_0',
  ],
  ...['1000000', '9007199254740993', '9223372036854775807', '9223372036854775808', '-9223372036854775808', '\\1'],
  ...[
    ' 1',
    '1 ',
    'a=b',
    'a\\,b',
    '\\{a',
    'c:\\\\d\\e',
    '"q" \'s\' #',
    '*a',
    '2001-01-01',
    '😀\u0085\u2028\x7f\t',
    '$x',
  ],
);
const LIST = fc.array(SCALAR, { maxLength: 3 }).map((items) => `{${items.join(',')}}`);
const STEP = fc.tuple(KEY, INDEX).map((parts) => parts.join(''));
const LINE = fc
  .tuple(fc.array(STEP, { minLength: 1, maxLength: 3 }), fc.oneof(SCALAR, SCALAR, LIST, pick('a,b=c', 'end\\', 'a}')))
  .map(([steps, value]) => `${steps.join('.')}=${value}`);
/** As YAML, and as what that means for the shapes that a line meets. */
const BASE = fc.constantFrom<[string, object]>(
  ['{}', {}],
  ['{a: {b: 1000000, list: [on]}, b: null}', { a: { b: 1, list: [1] }, b: null }],
  ['{list: [{a: 0400, b: [x]}, 9007199254740993, null], a: text}', { list: [{ a: 1, b: [1] }, 1, null], a: 1 }],
  [
    '{list: &l [&m {a: "1"}, *m], a: *l, b: {<<: *m}}',
    { list: [{ a: 1 }, { a: 1 }], a: [{ a: 1 }, { a: 1 }], b: { a: 1 } },
  ],
);
const CASE = fc.record({
  root: pick('', '', 'global.', 'alias.', 'alias.global.', 'alias.inner.'),
  base: BASE,
  lines: fc.array(LINE, { minLength: 1, maxLength: 4 }),
});

const DUMP = `{{- define "dump" }}
{{- if kindIs "map" . }}{ {{- range $key, $value := . }}{{ $key }}: {{ include "dump" $value }}, {{ end }}}
{{- else if kindIs "slice" . }}[{{ range . }}{{ include "dump" . }}, {{ end }}]
{{- else }}{{ printf "%T(%v)" . . }}{{ end }}
{{- end }}`;
const dump = (name: string) => configMap(name, 'data:\n  values: {{ include "dump" .Values | b64enc }}\n');
const CHART = {
  'app/Chart.yaml': {
    apiVersion: 'v2',
    name: 'app',
    version: '1.0.0',
    dependencies: [{ name: 'sub', version: '1.0.0', alias: 'alias' }],
  },
  'app/values.yaml': { case0: { a: 1, list: [1, 2] }, case1: { b: { a: 1 } } },
  'app/templates/_dump.tpl': DUMP,
  'app/templates/dump.yaml': dump('app'),
  'app/charts/sub/Chart.yaml': { apiVersion: 'v2', name: 'sub', version: '1.0.0' },
  'app/charts/sub/templates/dump.yaml': dump('sub'),
  'app/charts/sub/charts/inner/Chart.yaml': { apiVersion: 'v2', name: 'inner', version: '1.0.0' },
  'app/charts/sub/charts/inner/templates/dump.yaml': dump('inner'),
};

/** The one difference: for Helm, a comma outside a list needs a backslash. */
const forHelm = (line: string) =>
  line.replace(/\\.|=\{.*$|=.*$|,/gs, (part) =>
    /^(\\|=\{)/.test(part) ? part : part.replace(/\\.|,/gs, (one) => (one === ',' ? '\\,' : one)),
  );

const dumpsOf = (objects: any[]) =>
  Object.fromEntries(
    objects.map(({ metadata, data }) => [
      metadata.name,
      Buffer.from(data.values, 'base64')
        .toString()
        .split(/(?=case\d)/),
    ]),
  );

/** Each case has a key of its own, so that one render serves them all. */
function inputsOf(cases: any[]) {
  const files = cases.map(({ root, base }, index) =>
    `${root}case${index}`.split('.').reduceRight((inner: string, key: string) => `{${key}: ${inner}}`, base[0]),
  );
  return {
    // Helm 3 ignores the second document.
    files: Object.fromEntries(
      files.map((text, index) => [`${index}.yaml`, index % 7 === 6 ? `{}\n---\n${text}` : text]),
    ),
    lines: cases.flatMap(({ root, lines }, index) => lines.map((line: string) => `${root}case${index}.${line}`)),
  };
}

function isAccepted({ base, lines }: any) {
  try {
    lines.map((line: string) => parseSetLine([line])).reduce(assign, base[1]);
    lines.map((line: string) => parseSetLine([line])).reduce(assign, {});
    return true;
  } catch {
    return false;
  }
}

test.concurrent.each([
  [4, ensureTools],
  [3, ensureHelm3],
])('helm-set gives a chart the values and types that --set gives it in Helm %i', async (_version, install) => {
  const env = { ...process.env, PATH: `${await install()}${delimiter}${process.env.PATH}` };
  const renderBoth = (cases: any[]) => {
    const { files, lines } = inputsOf(cases);
    const { path } = workspace({ ...CHART, ...files });
    const flags = [
      ...Object.keys(files).map((file) => `--values=${file}`),
      ...lines.map((line) => `--set=${forHelm(line)}`),
    ];
    const options = { entries: ['app'], helmValues: Object.keys(files), helmSet: lines, host: { env } };
    return Promise.allSettled([
      promisify(execFile)('helm', ['template', 'shop', 'app', ...flags], { cwd: path, env }).then(({ stdout }) =>
        dumpsOf(
          stdout
            .split('---\n')
            .slice(1)
            .map((text) => parseYaml(text)),
        ),
      ),
      load(path, options).then(({ objects }) => dumpsOf(objects)),
    ]);
  };
  const cases = fc.sample(CASE, { seed: SEED, numRuns: 400 });

  const [helm, kapply] = await renderBoth(cases.filter(isAccepted));
  expect(helm).toMatchObject({
    status: 'fulfilled',
    value: { inner: expect.arrayContaining([expect.stringContaining('int64(')]) },
  });
  expect(kapply).toEqual(helm);

  for (const refused of cases.filter((one) => !isAccepted(one)).slice(0, 10)) {
    const [helm, kapply] = await renderBoth([refused]);
    expect([refused, kapply.status]).toEqual([refused, helm.status]);
  }
});
