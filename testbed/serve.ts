// Runs a bed until it is signalled, and describes it in a file: tsx testbed/serve.ts FILE
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { messageOf } from '../src/model/errors.js';
import { startBed } from './bed.js';

const file = process.argv[2];
if (!file) throw new Error('Name the file that is to describe the bed.');

function publish(file: string, description: unknown): void {
  writeFileSync(`${file}.part`, JSON.stringify(description), { mode: 0o600 });
  renameSync(`${file}.part`, file);
}

try {
  const bed = await startBed();
  publish(file, bed);
  if (!process.send) console.log(`export KAPPLY_BED=${file} KUBECONFIG=${bed.kubeconfigPath}`);
  // `disconnect` is the end of the test run that forked this process, however it ended.
  await new Promise((resolve) => ['SIGINT', 'SIGTERM', 'disconnect'].forEach((event) => process.on(event, resolve)));
  await bed.stop();
  rmSync(file, { force: true });
} catch (error) {
  publish(file, { error: messageOf(error) });
  console.error(messageOf(error));
  process.exitCode = 1;
}
process.exit();
