import type { Parsed } from '../files/read.js';
import { withoutQuotedInput } from '../files/renderer.js';
import { isNotInstalled, ProgramError } from '../model/child-process.js';
import { UserError } from '../model/errors.js';
import { toJson } from '../model/json.js';
import type { Release } from '../model/manifest.js';
import { ChartCluster } from './chart-cluster.js';
import { chartLabel, type Chart, type ChartContext, type Helm } from './chart.js';
import type { ChartFiles } from './files.js';
import { documentOf, draftsOf } from './generated/drafts.js';
import type { Rendering } from './generated/rendering.js';
import { standIns } from './generated/replay.js';
import { NOTHING_GENERATED, storedIn } from './generated/stored.js';
import { renderNext, renderWithValues, type Environment } from './generated/values.js';
import { OutputReader } from './read-output.js';
import { Renderer } from './renderer.js';
import { rewriteChart } from './rewrite.js';
import { withHelm } from './run.js';
import { loadChart } from './sources.js';
import { prepareValues, valuesRedactor, type ValuesContext } from './values.js';

export interface HelmContext extends ValuesContext {
  /** Called only when there is a chart. */
  chartContext: () => ChartContext;
}

export interface RenderedChart extends Parsed {
  release: Release;
  /** The chart for a deploy that changes something.  */
  asNextRevision?: (changesConfig: boolean) => Promise<RenderedChart>;
}

/** One chart with its values, ready to be rendered any number of times. */
class ChartRelease {
  private readonly cluster: ChartCluster;
  private readonly reader: OutputReader;

  constructor(
    private readonly chart: Chart,
    private readonly release: ChartContext,
    private readonly context: HelmContext,
  ) {
    this.cluster = new ChartCluster(release.cluster, release.namespace, context.redactor);
    this.reader = new OutputReader(chart, release.namespace, context);
  }

  async render(helm: Helm): Promise<RenderedChart> {
    const { chart, context, cluster, reader } = this;
    const { name, namespace, state, allowReplace } = this.release;
    const [helmVersion, values, { files, isPacked }] = await Promise.all([
      helm.run(['version', '--short']),
      prepareValues(context),
      loadChart(chart, helm, context),
    ]);
    const rewritten = rewriteChart(files);
    const renderer = new Renderer({
      name,
      namespace,
      chart: rewritten,
      isPacked,
      values,
      helmVersion,
      cluster,
      reader,
    });
    const using = (one: Helm, work: (environment: Environment) => Promise<Rendering>): Promise<Rendering> => {
      const readLive = cluster.readLive.bind(cluster);
      return work({ render: renderer.renderWith(one), generates: rewritten.generates, readLive, allowReplace }).catch(
        async (error: unknown) => {
          throw error instanceof ProgramError ? await this.explain(error, renderer, one, files) : error;
        },
      );
    };

    const earlier = state.then(({ revision, isUpgrade, generated, hasSeenRelease, nextRevision }) => ({
      release: { revision, isUpgrade },
      stored: generated === undefined && hasSeenRelease ? NOTHING_GENERATED : storedIn(generated),
      renews: nextRevision !== undefined,
    }));
    earlier.catch(() => undefined);
    const current = await using(helm, (environment) => renderWithValues(earlier, environment));
    const { nextRevision: revision } = await state;
    if (revision === undefined) return this.resultOf(current);
    const asNextRevision = async (changesConfig: boolean): Promise<RenderedChart> => {
      const work = (environment: Environment): Promise<Rendering> =>
        renderNext(current, { revision, changesConfig }, environment);
      return this.resultOf(await withHelm(context, (other) => using(other, work)));
    };
    return { ...(await this.resultOf(current)), asNextRevision };
  }

  private async resultOf(rendering: Rendering): Promise<RenderedChart> {
    const { takeover, basis, generated: stored } = await this.release.state;
    const generated = documentOf(rendering);
    const release = {
      name: this.release.name,
      ...rendering.release,
      takeover,
      basis,
      generated,
      isGeneratedStored: toJson(generated) === toJson(stored),
    };
    return { drafts: draftsOf(rendering, this.context.redactor), errors: rendering.output.errors, release };
  }

  /** The chart is rendered once more as it was written, so that the error quotes none of kapply's own template text. */
  private async explain(error: ProgramError, renderer: Renderer, helm: Helm, original: ChartFiles): Promise<UserError> {
    const { chart, context } = this;
    const { revision, isUpgrade } = await this.release.state;
    const own = await renderer
      .renderWith(
        helm,
        original,
      )({ revision, isUpgrade, answers: standIns() })
      .then(
        () => undefined,
        (thrown: unknown) => (thrown instanceof ProgramError ? thrown : Promise.reject(thrown)),
      );
    // Helm warns of each `lookup` that it cannot make, and of CRDs in a dry run.
    const stderr = (own ?? error).message
      .replace(/^[^]*?^(?=Error: )/m, '')
      .replace(/http:\/\/127\.0\.0\.1:\d+\/\w{48}/g, '');
    const values = await valuesRedactor(original, context);
    const cause = withoutQuotedInput(values.clean(context.redactor.clean(stderr.replaceAll(helm.scratch, ''))));
    const [, template, line = '1'] = /([^\s"():]+\/templates\/[^\s"():]+)(?::(\d+))?/.exec(stderr) ?? [];
    const source = template ? { file: this.reader.labelOf(template), line: Number(line) } : undefined;
    const advice = own
      ? 'Run `helm template` with the same values to see it in full.'
      : 'It fails only with the values that kapply gives for its generating functions. Set those in the values.';
    return new UserError(`Helm cannot render ${chartLabel(chart, context.workspace)}: ${cause}\n${advice}`, source);
  }
}

export async function renderChart(chart: Chart, context: HelmContext): Promise<RenderedChart> {
  const release = new ChartRelease(chart, context.chartContext(), context);
  try {
    return await withHelm(context, (helm) => release.render(helm));
  } catch (error) {
    if (!(error instanceof ProgramError)) throw error;
    const label = chartLabel(chart, context.workspace);
    if (!isNotInstalled(error)) throw new UserError(`Helm cannot load ${label}: ${withoutQuotedInput(error.message)}`);
    throw new UserError(`${label} is a Helm chart, but helm is not on the PATH. Install Helm 3 or 4.`);
  }
}
