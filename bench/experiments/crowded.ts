import pLimit from 'p-limit';
import { crd } from '../../__tests__/support/objects.js';
import type { KubeObject } from '../../src/model/object.js';
import { KINDS, service } from '../application.js';
import { withLab, type Lab } from '../lab.js';
import type { Options } from '../options.js';
import { newSite, runScenario, SCENARIOS } from '../scenarios.js';
import { printTable, seconds, verdict } from '../tables.js';

const NAMES = ['first', 'unchanged', 'changed', 'preview'] as const;
const CRDS_PER_OBJECT = 300 / 20_000;

async function addCrowd(lab: Lab, namespace: string, objects: number, crds: number): Promise<void> {
  const services = Array.from({ length: objects / KINDS.length }, (_, index) => service(`other-${index}`, 'crowd'));
  const others = services.flat().map((object) => ({ ...object, metadata: { ...object.metadata, namespace } }));
  const definitions = Array.from({ length: crds }, () => crd('Unrelated') as KubeObject);
  await pLimit(16).map([...definitions, ...others], (object) => lab.admin.create(object).then(() => undefined));
}

/** On a control plane of its own, which is of no use afterwards. */
export function crowded(options: Options): Promise<void> {
  return withLab(async (lab) => {
    const site = await newSite(lab, 'kapply', 25);
    const timeAll = async (): Promise<number[]> => {
      const times: number[] = [];
      for (const name of NAMES) {
        times.push((await runScenario(options, name, '30ms', new Map([['kapply', site]]))).kapply?.seconds ?? NaN);
      }
      return times;
    };
    const crds = Math.ceil(options.crowd * CRDS_PER_OBJECT);
    const alone = await timeAll();
    await addCrowd(lab, site.namespace, options.crowd, crds);
    const among = await timeAll();
    const rows = NAMES.map((name, index) => {
      const [before = NaN, after = NaN] = [alone[index], among[index]];
      const factor = after / before;
      return [
        SCENARIOS[name].title,
        seconds(before),
        seconds(after),
        `${factor.toFixed(2)}×`,
        verdict('at most 1.25×', factor <= 1.25),
      ];
    });
    const title = `25 objects among ${options.crowd} of others and ${crds} CRDs, 30 ms round trip`;
    printTable(title, ['', 'alone', 'crowded', 'ratio', 'target'], rows);
  });
}
