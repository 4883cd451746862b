import { execFileSync } from 'node:child_process';
import { readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { startControlPlane } from '../../src/ephemeral/control-plane.js';
import { Interrupted } from '../../src/model/errors.js';
import { Client } from '../../testbed/client.js';
import { eventually } from '../../testbed/eventually.js';
import { ensureTools } from '../../testbed/tools.js';
import { configMap } from '../support/objects.js';
import { start } from '../support/process.js';
import { workspace } from '../support/workspace.js';

const tools = await ensureTools();

/** The programs run through links of their own, so that `ps` tells them from those of other tests. */
function traceable(programs = ['etcd', 'kube-apiserver']) {
  const [binaries, temporaryFolder] = [workspace().path, workspace().path];
  for (const program of programs) symlinkSync(join(tools, program), join(binaries, program));
  const processes = () =>
    execFileSync('ps', ['-Awwo', 'args='], { encoding: 'utf8' })
      .split('\n')
      .filter((line) => line.startsWith(binaries) || (line.startsWith('/bin/sh') && line.includes(temporaryFolder)));
  const leaks = () => [...processes(), ...readdirSync(temporaryFolder)];
  return { options: { binaries, temporaryFolder }, processes, leaks };
}

test('a control plane starts, keeps its port and data over a restart, and stops with nothing left', async () => {
  const { options, processes, leaks } = traceable();
  const plane = await startControlPlane(options);
  try {
    const admin = new Client(plane);
    const stored = await admin.create(configMap('kept'));
    expect(processes()).toHaveLength(3);
    await plane.restartApiServer(() => expect(admin.get(stored)).rejects.toThrow());
    expect(await admin.get(stored)).toEqual(stored);
  } finally {
    await plane.stop();
  }
  expect(leaks()).toEqual([]);
  await plane.stop();
});

test.each([
  [
    'a flag is bad',
    ['etcd', 'kube-apiserver'],
    /kube-apiserver ended with exit code 1\n[^]*unknown flag: --no-such-flag/,
  ],
  ['a program is missing', ['etcd'], /kube-apiserver could not be run: .*ENOENT/],
])('a start that fails because %s says why, and leaves nothing', async (_, programs, message) => {
  const { options, leaks } = traceable(programs);
  await expect(startControlPlane({ ...options, flags: ['--no-such-flag'] })).rejects.toThrow(message);
  expect(leaks()).toEqual([]);
});

test('a temporary folder that does not exist is named', async () => {
  const temporaryFolder = join(workspace().path, 'absent');
  await expect(startControlPlane({ binaries: tools, temporaryFolder })).rejects.toThrow(/temporary folder: .*absent/);
});

test('a cancel during the start leaves nothing', async () => {
  const { options, processes, leaks } = traceable();
  const cancel = new AbortController();
  const reason = new Interrupted('cancelled', 'Cancelled.');
  const starting = startControlPlane({ ...options, signal: cancel.signal });
  await eventually(() => processes().length === 3);
  cancel.abort(reason);
  await expect(starting).rejects.toBe(reason);
  expect(leaks()).toEqual([]);
});

test('nothing outlives a parent that is killed', async () => {
  const { options, processes, leaks } = traceable();
  const program = `import { startControlPlane } from './src/ephemeral/control-plane.ts';
    await startControlPlane(${JSON.stringify(options)});
    console.log('ready');`;
  const parent = start(process.execPath, ['--import=tsx', '--input-type=module'], { env: process.env, input: program });
  await parent.logged('ready');
  expect(processes()).toHaveLength(3);
  parent.signal('SIGKILL');
  await eventually(() => expect(leaks()).toEqual([]));
});
