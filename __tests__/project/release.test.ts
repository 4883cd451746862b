import { spawnSync } from 'node:child_process';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { load } from 'js-yaml';
import { workspace } from '../support/workspace.js';

const { jobs }: any = load(readFileSync('.github/workflows/release.yml', 'utf8'));
const [checkout, move] = jobs['move-major-tag'].steps;

test('the release moves the major tag, and says which token it needs when GitHub refuses', () => {
  const folder = workspace();
  const env = { PATH: process.env.PATH, VERSION: 'v1.2.3' };
  const run = (script: string) => spawnSync('bash', ['-e', '-c', script], { cwd: folder.path, env, encoding: 'utf8' });
  const commit = 'git -c user.name=test -c user.email=test@example.com commit --allow-empty --message=release';
  run(`git init --bare origin.git; git init; git remote add origin origin.git; ${commit}`);
  expect(run(move.run).status).toBe(0);
  expect(run('git -C origin.git rev-parse v1').stdout).toBe(run('git rev-parse HEAD').stdout);

  folder.write({ 'origin.git/hooks/pre-receive': '#!/bin/sh\necho refusing to update a workflow; exit 1\n' });
  chmodSync(join(folder.path, 'origin.git/hooks/pre-receive'), 0o755);
  const refused = run(`${commit} --quiet; ${move.run}`);
  expect([refused.status, refused.stdout]).toEqual([
    1,
    expect.stringMatching(/^::error .* RELEASE_TOKEN .* Workflows/),
  ]);
  expect(checkout.with.token).toContain('secrets.RELEASE_TOKEN ||');
});
