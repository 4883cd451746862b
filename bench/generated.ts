import type { Lab } from './lab.js';
import type { Summary } from './measure.js';
import type { Options, Route, ScenarioName, ToolName } from './options.js';
import { newSite, runScenario, SCENARIOS } from './scenarios.js';
import type { Site } from './site.js';
import { printComparisons, printFigures, verdict, type Comparison, type Figure } from './tables.js';

/** Times as fast as kubectl, by size and route. */
const TARGETS: Record<string, Partial<Record<ScenarioName, number>>> = {
  '500 30ms': { first: 5, unchanged: 20, changed: 18, preview: 35 },
  '25 30ms': { first: 1.6, unchanged: 2.5, changed: 2, preview: 4 },
  '500 direct': { first: 0.9, unchanged: 3, changed: 2.5, preview: 4 },
};

const ROUTE_TITLES: Record<Route, string> = { '30ms': '30 ms round trip', direct: 'direct' };

function scaling(label: string, small: Summary | undefined, large: Summary | undefined): Figure[] {
  if (!small || !large) return [];
  const factor = large.seconds / small.seconds;
  return [
    [`${label}: time against 500 objects`, `${factor.toFixed(1)}×`, verdict('at most 12×', factor <= 12)],
    [`${label}: peak memory`, `${large.megabytes.toFixed(0)} MB`, verdict('under 400 MB', large.megabytes < 400)],
  ];
}

/** Every chosen scenario on a generated application of each size. */
export async function compareOnGenerated(lab: Lab, options: Options): Promise<void> {
  const ours = new Map<string, Summary | undefined>();
  for (const size of options.sizes) {
    const sites = new Map<ToolName, Site>();
    for (const tool of options.tools) sites.set(tool, await newSite(lab, tool, size));
    for (const route of options.routes) {
      const comparisons: Comparison[] = [];
      for (const name of options.scenarios) {
        console.error(`Timing ${size} objects, ${route}: ${name}`);
        const results = await runScenario(options, name, route, sites);
        ours.set(`${size} ${route} ${name}`, results.kapply);
        comparisons.push({ label: SCENARIOS[name].title, results, target: TARGETS[`${size} ${route}`]?.[name] });
      }
      printComparisons(`${size} objects, ${ROUTE_TITLES[route]}`, options.tools, comparisons);
    }
    for (const site of sites.values()) await site.wipe();
  }
  const figures = options.routes.flatMap((route) =>
    options.scenarios.flatMap((name) =>
      scaling(
        `${SCENARIOS[name].title}, ${ROUTE_TITLES[route]}`,
        ours.get(`500 ${route} ${name}`),
        ours.get(`5000 ${route} ${name}`),
      ),
    ),
  );
  if (figures.length > 0) printFigures('kapply on 5000 objects', figures);
}
