import { UserError } from '../model/errors.js';
import type { Manifest, ManifestSet, Source } from '../model/manifest.js';
import type { Draft, Reading } from './draft.js';
import { Expander } from './expand.js';
import { Workspace } from './files/workspace.js';
import { isInventoryTemplate, isLocalConfig, type Outcome } from './finish.js';
import { ImageOverrides } from './images.js';
import { readInputs } from './inputs.js';
import type { LoadOptions } from './options.js';
import { Reader } from './read.js';

export type { ChartContext, LoadOptions } from './options.js';

function placeOf({ file, line }: Source): string {
  return `${file}:${line}`;
}

function templateAmong(manifests: Manifest[]): Manifest | undefined {
  const [first, second] = manifests.filter(({ object }) => isInventoryTemplate(object));
  if (first && second) {
    throw new UserError(
      `The manifests hold two inventory templates, at ${placeOf(first.source)} and ${placeOf(second.source)}. Keep one.`,
      second.source,
    );
  }
  return first;
}

function deployedIn({ drafts }: Reading): Draft[] {
  return drafts.filter(({ value }) => !isLocalConfig(value));
}

function outcomeOf(reading: Reading, expander: Expander): Outcome {
  const outcomes = deployedIn(reading).flatMap((draft) => expander.expand(draft));
  const findings = [reading, ...outcomes].flatMap((outcome) => outcome.findings);
  return {
    manifests: outcomes.flatMap((outcome) => outcome.manifests),
    findings: findings.sort(({ source: a }, { source: b }) =>
      a.file === b.file ? a.line - b.line : a.file < b.file ? -1 : 1,
    ),
  };
}

/** From the user's files to checked objects. What concerns one document is a finding; the rest is a `UserError`. */
export async function loadManifests(options: LoadOptions): Promise<ManifestSet> {
  const { entries, settings, host, redactor, signal, warn } = options;
  for (const value of Object.values(settings.secretVars ?? {})) redactor.add(value);
  const images = new ImageOverrides(settings.images);
  let hasChart = false;
  const readings = await readInputs({
    ...options,
    chartContext: () => {
      hasChart = true;
      return options.chartContext();
    },
    workspace: new Workspace(host),
    reader: new Reader(redactor, signal),
  });
  const drafts = readings.flatMap(deployedIn);

  const expander = await Expander.for(drafts, images, options);
  const outcomes = readings.map((reading) => outcomeOf(reading, expander));
  const manifests = outcomes.flatMap((outcome) => outcome.manifests);
  const findings = outcomes.flatMap((outcome) => outcome.findings);

  const unmatched = entries.length > 0 && !options.imagesMayMatchNothing && images.unmatched();
  if (unmatched) {
    const cause = findings[0]
      ? ` The image may be in ${placeOf(findings[0].source)}, which is invalid: ${findings[0].message}`
      : '';
    throw new UserError(unmatched + cause);
  }
  const { evaluator } = expander;
  // A finding already reports a broken local that a manifest uses, with its file and line.
  if (findings.length === 0) evaluator?.checkLocals();
  const inventoryTemplate = templateAmong(manifests);
  return {
    manifests: manifests.filter((manifest) => manifest !== inventoryTemplate),
    errors: findings,
    ...(inventoryTemplate && { inventoryTemplate }),
    hasChart,
    outputSources: evaluator?.outputSources() ?? [],
    outputs: (lookup) => evaluator?.outputs(lookup, (message) => warn({ message })) ?? {},
  };
}
