// kapply rewrites a chart's templates. Real Helm, on the chart as it was written, says what they must still give.
import { expect, test } from '@jest/globals';
import { load as parse } from 'js-yaml';
import { rewriteTemplate } from '../../src/helm/rewrite.js';
import { load } from '../manifests/support.js';
import * as t from '../support/index.js';

/** Each gives the same text in every render, though it calls a generating function or only seems to. */
const TEMPLATES = [
  '{{ randAlphaNum 7 | len }} {{ 7 | randAlphaNum | len }} {{len (randAlphaNum (add1 6 | int))}}',
  '{{- randAlpha 3 | len -}} a {{- 4 | randNumeric | len -}}\n b',
  '{{ $x := randAscii 5 }}{{ $x = randBytes 3 }}{{ len $x }}',
  '{{ if not (randAlpha 1) }}a{{ else if randAlpha 0 }}b{{ else }}{{ with randNumeric 2 }}{{ len . }}{{ end }}{{ end }}',
  '{{ range $i, $c := splitList "" (shuffle "aaa") }}{{ $i }}{{ $c }}{{ end }}',
  '{{ randInt 5 6 }} {{ typeOf (randInt 1 9) }} {{ index (list "a") (randInt 0 1) }}',
  '{{ len uuidv4 }} {{ default uuidv4 "given" }} {{ uuidv4|len }} {{ (uuidv4) | len }}',
  '{{ typeOf now }} {{ gt now.Year 2000 }} {{ now.UTC.Format "MST" }} {{ (now).IsZero }} {{ len (date "2006" now) }}',
  '{{ dateInZone "2006-01-02" 86400 "UTC" }} {{ htmlDateInZone (toDate "2006" "2020") "Local" }} {{ date "2006" nil | len }}',
  '{{ "text" | encryptAES "key" | decryptAES "key" }}|{{ encryptAES "key" "" }}|',
  '{{ "pw" | htpasswd "ann" | substr 0 8 }} {{ htpasswd "a:b" "pw" }}',
  '{{ $ca := genCAWithKey "ca" 1 (genPrivateKey "ecdsa") }}{{ $own := buildCustomCert (b64enc $ca.Cert) (b64enc $ca.Key) }}' +
    '{{ eq $own.Cert $ca.Cert }} {{ (genSignedCertWithKey "a" nil nil 1 $own (genPrivateKey "ed25519")).Cert | trunc 27 }}',
  '{{/* randAlpha 3 }} " */}}{{- /* now */ -}} {{ "now }} randAlpha 3" }} {{ `{{ uuidv4 }}` }} {{ \'}\' }} now',
  '{{ $d := dict "now" 1 "date" (dict "keys" 2) }}{{ $now := $d.now }}{{ $now }} {{ $d.date.keys }} {{ ($d).now }}',
  '{{ define "now" }}{{ len . }}{{ end }}{{ template "now" randAlpha 2 }} {{ block "b" randAlpha 3 }}{{ len . }}{{ end }}',
  '{{ tpl "{{ randAlpha 4 | len }} {{ tpl `{{ len uuidv4 }}` . }}" . }} {{ . | tpl (dict "a" "{{ .Release.Name }}").a }}',
  '{{ $d := dict "voilà" "{{ len uuidv4 }} à" }}{{ tpl $d.voilà . }} {{ tpl (print "{{ `keys` }}" (b64dec "/w==")) . | b64enc }}',
  '{{ keys (dict "a" 1) }} {{ dict "b" 1 | keys | first }} {{ keys (dict "b" 1) (dict "a" 1) }} {{ keys dict }}',
  '{{ $m := dict "a" 1000000 }}{{ values $m }} {{- $v := $m | values | first }} {{ typeOf $v }} {{ range $i, $k := $m | keys -}} {{ $k }}{{ end }}',
  '{{ define "n" }}{{ len . }}{{ end }}{{ template "n" dict "a" 1 | values }} {{ if not true }}{{ else if (dict "a" 1) | keys }}{{ typeOf (keys dict) }}{{ end }}',
  '{{ dict "a" (dict "b" 2) | values | first | values }} {{ values (dict "a" nil) }}',
  '{{ randAlpha\r\n  2\r\n  | len }} {{ len (shuffle "é😀") }}',
];

test('a rewritten template gives what the original gives', async () => {
  const files = {
    'Chart.yaml': { apiVersion: 'v2', name: 'app', version: '1.0.0' },
    ...Object.fromEntries(TEMPLATES.map((text, index) => [`templates/_${index}.tpl`, text])),
    'templates/all.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: all}\ndata:\n${TEMPLATES.map(
      (_, index) => `  key${index}: {{ include "app/templates/_${index}.tpl" . | quote }}\n`,
    ).join('')}`,
  };
  const { path } = t.workspace(files);
  const [{ objects }, reference] = await Promise.all([load(path), t.helm(['template', 'shop', path])]);
  expect(objects[0].data).toEqual((parse(reference) as any).data);
});

test('keys and values come in the order of the keys', async () => {
  const map = `(dict ${[...'qwertyuiop'].map((key) => `"${key}" "${key.toUpperCase()}"`).join(' ')})`;
  const { objects } = await load({
    'Chart.yaml': { apiVersion: 'v2', name: 'app', version: '1.0.0' },
    'templates/a.yaml': t.configMap('a', {
      order: `{{ join "" (keys ${map} (dict "a" 1)) }} {{ ${map} | values | join "" }}`,
    }),
  });
  expect(objects[0].data.order).toBe('eiopqrtuwya EIOPQRTUWY');
});

test('a call keeps its name when the text around it changes', () => {
  const sitesOf = (text: string) => rewriteTemplate(text, 'a.yaml').match(/"\w{12}"/g);
  const [first, second] = sitesOf('a: {{ randAlpha 3 }}\na: {{ randAlpha 3 }}') ?? [];
  expect(first).not.toBe(second);
  expect(sitesOf('# Note\nc: {{ randAlpha 3 }}\n  a: x{{-  randAlpha 3 -}}\na: {{ randAlpha 3 }}')?.slice(1)).toEqual([
    first,
    second,
  ]);
});
