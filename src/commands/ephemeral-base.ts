import { existsSync } from 'node:fs';
import { join, relative, resolve, sep } from 'node:path';
import { UserError } from '../model/errors.js';
import { ResultFold } from '../model/result.js';
import type { Settings } from '../model/settings.js';
import { counted } from '../model/words.js';
import { deploy } from './deploy.js';
import { openEphemeralSession } from './ephemeral-session.js';
import type { Connected } from './connection.js';

const CONSEQUENCE = 'so the plan may show more than this change';

/** Where the two checkouts begin: `deploy/web` and `main/deploy/web` give `.` and `main`. */
function rootsOf(head: string, base: string): [head: string, base: string] {
  const [headSteps, baseSteps] = [head.split(sep), base.split(sep)];
  while (headSteps.length > 0 && headSteps.at(-1) === baseSteps.at(-1)) {
    headSteps.pop();
    baseSteps.pop();
  }
  return [join('.', ...headSteps), join('.', ...baseSteps)];
}

/** Rendered with the pull request's own values files, the base would hide each change to them. */
function baseValuesOf({ settings, host, emit }: Connected): string[] {
  const local = (path = '.'): string => relative(host.workspace, resolve(host.workspace, path));
  const [headRoot, baseRoot] = rootsOf(local(settings.manifests[0]), local(settings.base[0]));
  return settings.helmValues.map((file) => {
    const inHead = relative(headRoot, local(file));
    const counterpart = join(baseRoot, inHead);
    if (!inHead.startsWith('..') && existsSync(resolve(host.workspace, counterpart))) return counterpart;
    emit({ type: 'warning', message: `The base has no ${file} of its own, so a change to that file does not show.` });
    return file;
  });
}

/** Gives whether the base holds a chart. */
async function deployBase(base: Connected): Promise<boolean> {
  const session = await openEphemeralSession(base);
  await deploy(session);
  return session.set.hasChart === true;
}

/** The pull request may be the very fix for a broken base, so whatever goes wrong here is only a warning. */
export async function applyBase(connected: Connected): Promise<void> {
  const { settings, cluster, emit, signal } = connected;
  const warn = (message: string): void => emit({ type: 'warning', message });
  const fold = new ResultFold('apply');
  const asBase: Partial<Settings> = {
    command: 'apply',
    manifests: settings.base,
    helmValues: baseValuesOf(connected),
    validationPolicy: 'SkipInvalid',
    allowEmpty: true,
    prune: true,
    maxDeletes: undefined,
    expectPlan: undefined,
    outputs: undefined,
  };
  const base: Connected = {
    ...connected,
    settings: { ...settings, ...asBase },
    isBase: true,
    emit: (event) => fold.add(event),
    stop: () => undefined,
  };
  try {
    // The head is rendered as an upgrade, and what a chart does differently on an install is not its change.
    if (await deployBase(base)) await cluster.discover({ refresh: true }).then(() => deployBase(base));
  } catch (error) {
    if (signal.aborted || !(error instanceof UserError)) throw error;
    return warn(`The base could not be applied, ${CONSEQUENCE}: ${error.message}`);
  }
  const faulty = fold.result.objects.filter(({ status }) => ['invalid', 'failed', 'timed-out'].includes(status));
  const [first] = faulty;
  if (!first) return;
  const place = first.source ? `${first.source.file}:${first.source.line}: ` : '';
  warn(
    `${counted(faulty.length, 'object')} of the base could not be applied, ${CONSEQUENCE}. ${place}${first.message}`,
  );
}
