import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, watch } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Starts one bed for the whole run when a test first asks for it, unless KAPPLY_BED names one that is running. */
export default function setUp() {
  const folder = mkdtempSync(join(tmpdir(), 'kapply-test-'));
  process.env.KAPPLY_SCRATCH = folder;
  let server, requests;
  if (!process.env.KAPPLY_BED && process.env.KAPPLY_TIER !== 'node') {
    mkdirSync(join(folder, 'bed'));
    const file = (process.env.KAPPLY_BED = join(folder, 'bed', 'bed.json'));
    requests = watch(join(folder, 'bed'), () => {
      server ??= fork(new URL('../../testbed/serve.ts', import.meta.url), [file], { execArgv: ['--import', 'tsx'] });
    });
  }
  globalThis.tearDownBed = async () => {
    requests?.close();
    if (server?.kill()) await once(server, 'exit');
    rmSync(folder, { recursive: true, force: true });
  };
}
