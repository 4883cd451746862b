import type * as t from '../support/index.js';
import { reportOn } from './app.js';

/** The diff of `Kind/name` in the result file, a line for each field: `change spec.replicas 5 3 drift kubectl`. */
export function diffLines(run: t.ActionRun, kindAndName: string) {
  return reportOn(run, kindAndName).diff.map(
    ({ op, path, before, after, hidden, drift, manager, forcesReplacement }) => {
      const values = [before, after].filter((value) => value !== undefined);
      const shown = values.map((value) => (typeof value === 'string' ? value : JSON.stringify(value)));
      const flags = [hidden && 'hidden', drift && 'drift', manager, forcesReplacement && 'forces'].filter(Boolean);
      return [op, path.replace('spec.template.spec.containers[name=app]', 'APP'), ...shown, ...flags].join(' ');
    },
  );
}
