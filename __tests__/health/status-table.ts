import { describe, expect, test } from '@jest/globals';
import { generalHealth } from '../../src/health/custom/general.js';
import { object } from '../support/objects.js';

/** Conditions from `Type=Status/Reason`. */
export const says = (...texts: string[]) => ({
  conditions: texts.map((text) => text.split(/[=/]/)).map(([type, status, reason]) => ({ type, status, reason })),
});
export const healthOf = (status: unknown, spec: unknown = {}, kind = 'Gadget') =>
  generalHealth(object('example.com/v1', kind, 'a', { metadata: { generation: 2 }, spec, status }));

type Row = [state: string, status: object, spec?: object, kind?: string];

/** A tentative wait ends green, so it is told apart. */
export function table(title: string, rows: Row[]) {
  describe(title, () => {
    const cases = rows.map(([state, status, spec = {}, kind]) => ({ state, status, spec, kind }));
    test.each(cases.map((each) => [each.status, each.spec, each.state, each.kind] as const))(
      '%j for the spec %j is %s',
      (status, spec, state, kind) => {
        const health = healthOf(status, spec, kind);
        expect(health.tentative ? 'tentative' : health.state).toBe(state);
      },
    );
  });
}
