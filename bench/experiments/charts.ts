import { toYaml, workspace, type Files } from '../../__tests__/support/workspace.js';
import { application } from '../application.js';
import type { Lab } from '../lab.js';
import { compare, measure, runJob, type Job, type Sample } from '../measure.js';
import type { Options } from '../options.js';
import { printTable, seconds } from '../tables.js';
import { action, peer, type Task } from '../tools.js';

const SIZE = 25;

const secret = (lines: string): string => `apiVersion: v1\nkind: Secret\nmetadata: {name: login}\ndata:\n${lines}`;

/** What each chart has beside its application. */
const CHARTS: Record<string, Files> = {
  Plain: {},
  'A password, found by `lookup`': {
    'templates/login.yaml': secret(
      '  password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) (lookup "v1" "Secret" .Release.Namespace "login") }}',
    ),
  },
  'A CA and a certificate': {
    'templates/login.yaml': `{{ $cert := genSignedCert "web" nil nil 365 (genCA "shop" 365) }}\n${secret(
      '  tls.crt: {{ b64enc $cert.Cert }}\n  tls.key: {{ b64enc $cert.Key }}',
    )}`,
  },
  '100 passwords': {
    'templates/login.yaml': secret('{{- range until 100 }}\n  user{{ . }}: {{ randAlphaNum 20 | b64enc }}\n{{- end }}'),
  },
};

const DEPLOYS = {
  kapply: (task: Task, value: number, updated: number): Job =>
    action('apply', {
      ...task,
      inputs: { manifests: '.', wait: 'false', 'helm-set': `n=${value}` },
      expected: { updated },
    }),
  helm: (task: Task, value: number): Job => peer(`helm upgrade --install shop . --set n=${value}`, task),
};

/** Installs the chart, and gives the measurement of an upgrade. */
async function upgrade(
  lab: Lab,
  folder: string,
  tool: keyof typeof DEPLOYS,
  step: 0 | 1,
): Promise<() => Promise<Sample>> {
  const task = { folder, kubeconfig: lab.kubeconfig('30ms', await lab.newNamespace()), expected: {} };
  let value = 0;
  await runJob(lab, DEPLOYS[tool](task, value, 0));
  return () => measure(lab, DEPLOYS[tool](task, (value += step), step));
}

export async function charts(lab: Lab, options: Options): Promise<void> {
  const rows: string[][] = [];
  for (const [name, files] of Object.entries(CHARTS)) {
    const folder = workspace({
      ...files,
      'Chart.yaml': { apiVersion: 'v2', name: 'shop', version: '1.0.0' },
      'templates/all.yaml': toYaml(application(SIZE, 'original').flat()),
      'templates/value.yaml':
        'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: value}\ndata: {value: "{{ .Values.n }}"}',
    }).path;
    for (const step of [0, 1] as const) {
      const { kapply, helm } = await compare(options, {
        kapply: await upgrade(lab, folder, 'kapply', step),
        helm: await upgrade(lab, folder, 'helm', step),
      });
      const ratio = (helm.seconds / kapply.seconds).toFixed(1);
      rows.push([
        name,
        step ? 'One value changed' : 'Unchanged',
        seconds(kapply.seconds),
        seconds(helm.seconds),
        ratio,
      ]);
    }
  }
  printTable(
    `Charts of ${SIZE} objects, at 30 ms and without waiting`,
    ['Chart', 'Run', 'kapply', 'Helm', 'Times as fast'],
    rows,
  );
}
