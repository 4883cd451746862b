import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { workspace } from '../support/workspace.js';

/** Runs the bundler on a project with this entry point, and gives the rewrites that it found unmatched. */
function unmatchedIn(source: string): string[] {
  const { path } = workspace({ 'src/index.ts': source, 'src/chunk.ts': "export { gunzipSync } from 'node:zlib';" });
  for (const file of ['scripts/bundle.js', 'package.json', 'tsconfig.json']) cpSync(file, join(path, file));
  symlinkSync(resolve('node_modules'), join(path, 'node_modules'));
  const { status, stderr } = spawnSync(process.execPath, ['scripts/bundle.js'], { cwd: path, encoding: 'utf8' });
  expect([status, existsSync(join(path, 'dist'))]).toEqual([1, false]);
  return /matched nothing: (.*)\.$/m.exec(stderr)?.[1].split(', ') ?? [stderr];
}

test('the bundler fails, and writes nothing, when its rewrites match nothing', () => {
  expect(unmatchedIn('export const answer = 42;')).toEqual(
    expect.arrayContaining(['module wrappers', 'lazy requires', 'undici', 'node:zlib']),
  );
});

test('the bundler names each lazy module that nothing imports, and no rewrite that matched', () => {
  const unmatched = unmatchedIn("export const load = () => import('./chunk.js');");
  expect(unmatched).toEqual(expect.arrayContaining(['undici', 'node:tls']));
  for (const matched of ['module wrappers', 'lazy requires', 'node:zlib']) expect(unmatched).not.toContain(matched);
});
