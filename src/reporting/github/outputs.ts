import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as core from '@actions/core';
import { countsOf, hasChanged, type Result } from '../../model/result.js';
import { inertJson } from '../text.js';

export function setOutputs(result: Result): void {
  const outputs = {
    result: result.result,
    changed: hasChanged(result),
    ...countsOf(result.objects),
    'plan-id': result.planId,
    values: inertJson(result.values),
  };
  for (const [name, value] of Object.entries(outputs)) core.setOutput(name, value);
}

/** The steps of a job share one temporary folder, so each file has a name of its own. */
export async function writeResultFile(result: Result, env: NodeJS.ProcessEnv): Promise<void> {
  const path = join(env.RUNNER_TEMP || tmpdir(), `kapply-${result.command}-${randomUUID()}.json`);
  await writeFile(path, `${inertJson(result)}\n`);
  core.setOutput('result-file', path);
}
