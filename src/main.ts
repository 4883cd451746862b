import { runCommand } from './commands/run.js';
import { actionHost, credentialsAmong } from './hosts/hosts.js';
import { runToExit } from './hosts/lifetime.js';
import { readActionInputs } from './options/action-inputs.js';
import { actionReporter } from './reporting/action.js';

/** The GitHub Action. */
export function action(): Promise<never> {
  const { env } = process;
  const reading = readActionInputs(env);
  const { command = 'plan', comment = 'never', githubToken } = reading.settings;
  const host = actionHost(env, (credential) => reporter.maskCredential(credential));
  const reporter = actionReporter({ command, comment, githubToken, runner: host.runner, env });
  for (const credential of credentialsAmong(reading.settings)) host.maskCredential(credential);

  if (reading.error !== undefined) return runToExit(reporter, reading.error);
  return runToExit(reporter, (emit, signal) => runCommand(reading.settings, host, emit, signal));
}
