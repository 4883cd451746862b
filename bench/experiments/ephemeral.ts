import { startControlPlane, type ControlPlane } from '../../src/ephemeral/control-plane.js';
import type { Lab } from '../lab.js';
import { compare, measure, timed } from '../measure.js';
import type { Options } from '../options.js';
import { folderOf } from '../site.js';
import { atMost, printFigures, seconds } from '../tables.js';
import { action } from '../tools.js';

const SIZE = 25;

export async function ephemeral(lab: Lab, options: Options): Promise<void> {
  const task = {
    folder: folderOf(SIZE, 'original'),
    kubeconfig: '',
    expected: { created: SIZE },
    inputs: { cluster: 'ephemeral' },
  };
  const { startUp, plan } = await compare(options, {
    async startUp() {
      let plane: ControlPlane | undefined;
      return await timed(async () => (plane = await startControlPlane({ binaries: lab.tools }))).finally(() =>
        plane?.stop(),
      );
    },
    plan: () => measure(lab, action('plan', task)),
  });
  printFigures(`An ephemeral plan of ${SIZE} objects`, [
    ['etcd and the API server, until ready', seconds(startUp.seconds), ''],
    ['the whole plan', seconds(plan.seconds), ''],
    atMost('the plan, beyond that start', plan.seconds - startUp.seconds, 1.5),
  ]);
}
