import { runCommand } from './commands/run.js';
import { actionHost, credentialsAmong } from './hosts/hosts.js';
import { runToExit } from './hosts/lifetime.js';
import { runnerOf } from './hosts/runner.js';
import { readActionInputs } from './options/action-inputs.js';
import { actionReporter } from './reporting/action.js';

/** The GitHub Action. */
export function action(): Promise<never> {
  const { env } = process;
  const reading = readActionInputs(env);
  const { command = 'plan', comment = 'never', githubToken } = reading.settings;
  const reporter = actionReporter({ command, comment, githubToken, runner: runnerOf(env), env });
  const mask = (credential: string): void => reporter.maskCredential(credential);
  credentialsAmong(reading.settings).forEach(mask);

  if (reading.error !== undefined) return runToExit(reporter, reading.error);
  return runToExit(reporter, (emit, signal) => runCommand(reading.settings, actionHost(env, mask), emit, signal));
}
