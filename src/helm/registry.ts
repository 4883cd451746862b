// Charts in OCI registries. Helm pulls them, as it knows the logins and their credential helpers.
import { mkdtempSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Limit } from '../files/limits.js';
import { isNotInstalled, ProgramError } from '../model/child-process.js';
import { formatDuration } from '../model/duration.js';
import { UserError } from '../model/errors.js';
import { withoutCredentials, withoutCredentialsIn } from '../model/url.js';
import { ociChartOf, type Helm } from './chart.js';

/** Runs a command of Helm's that downloads, within the limit of time. A failure is told after `failure`. */
export async function runDownload(helm: Helm, args: string[], failure: string): Promise<void> {
  const deadline = AbortSignal.timeout(Limit.downloadTime);
  try {
    await helm.run(args, deadline);
  } catch (error) {
    if (error === deadline.reason)
      throw new UserError(`${failure}: it took longer than the limit of ${formatDuration(Limit.downloadTime)}.`);
    if (!(error instanceof ProgramError) || isNotInstalled(error)) throw error;
    throw new UserError(
      `${failure}: ${withoutCredentialsIn(error.message)
        .replace(/^Error: /m, '')
        .replaceAll(join(helm.scratch, 'tree'), '')}`,
    );
  }
}

/** The archive at `oci://host/path/chart`, with its `:version` or `@digest`. */
export async function pullChart(url: string, helm: Helm): Promise<Buffer> {
  const reference = withoutCredentials(url);
  const { name, version, digest } = ociChartOf(reference);
  const folder = mkdtempSync(join(helm.scratch, 'pulled-'));
  const failure = `Cannot download ${reference}`;
  const what = digest ? ['--', reference] : [`--version=${version}`, '--', name];
  const pull = (...flags: string[]): Promise<void> =>
    runDownload(helm, ['pull', `--destination=${folder}`, ...flags, ...what], failure);
  try {
    await pull().catch((error: Error) => {
      // As in Docker, only a registry on this machine may use plain HTTP.
      const isLocal = /^oci:\/\/(localhost|127\.0\.0\.1)[:/]/.test(name);
      if (!isLocal || !error.message.includes('HTTP response to HTTPS client')) throw error;
      return pull('--plain-http');
    });
  } catch (error) {
    if (!(error instanceof UserError) || !error.message.startsWith(failure)) throw error;
    throw new UserError(
      `${error.message}\nCheck the reference, and run \`helm registry login\` first for a private registry.`,
    );
  }
  const archive = join(folder, readdirSync(folder)[0] ?? '');
  if (statSync(archive).size > Limit.fileBytes)
    throw new UserError(`${failure}: it is larger than the limit of ${Limit.fileBytes / 2 ** 20} MiB.`);
  return readFileSync(archive);
}
