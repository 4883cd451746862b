import { renderComment, renderSummary } from '../../src/reporting/markdown/pages.js';
import type { Lab } from '../lab.js';
import { compare, measure, timed } from '../measure.js';
import type { Options } from '../options.js';
import { newSite } from '../scenarios.js';
import { printTable, seconds } from '../tables.js';
import { action } from '../tools.js';

const ORIGIN = { repositoryUrl: 'https://github.com/example/shop', commit: 'main', hasFile: (): boolean => true };

/** The plan of a first deploy has the longest diffs. Its pages are rendered again in this process, to time them alone. */
export async function report(lab: Lab, options: Options): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const size of options.sizes) {
    const job = action('plan', (await newSite(lab, 'kapply', size)).task('original', 'direct'));
    const { plan } = await compare(options, { plan: () => measure(lab, job) });
    const result = job.result();
    const { summary, comment } = await compare(options, {
      summary: () => timed(() => renderSummary(result, ORIGIN)),
      comment: () => timed(() => renderComment(result, ORIGIN)),
    });
    rows.push([size, seconds(plan.seconds), seconds(summary.seconds), seconds(comment.seconds)]);
  }
  printTable('Reporting the plan of a first deploy', ['objects', 'the whole plan', 'its summary', 'its comment'], rows);
}
