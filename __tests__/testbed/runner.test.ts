// Tests that text stays text trust the stand-in for the runner to notice a workflow command.
import { expect, test } from '@jest/globals';
import { workspace } from '../support/workspace.js';

const core = new URL('../../node_modules/@actions/core/lib/core.js', import.meta.url);
process.env.KAPPLY_DIST = workspace({
  'package.json': '{"type": "module"}',
  'action.js': `import * as core from '${core.href}';
    core.setOutput('lines', core.getInput('manifests'));
    core.setOutput('empty', '');
    core.setOutput('prune', core.getInput('prune'));
    core.setSecret('token');
    core.error('100%\\nwrong', { file: 'a,b.yaml', startLine: 3 });
    console.log('pod said ##[warning]old syntax');
    console.log('::stop-commands::resume\\n::error::quoted\\n::resume::\\n  ::notice::after');`,
}).path;
const { runAction } = await import('../support/run.js');

test('the stand-in for the runner passes inputs and defaults, and reads outputs and commands', async () => {
  const run = await runAction({ manifests: ['one', 'two'] });
  expect(run.outputs).toEqual({ lines: 'one\ntwo', empty: '', prune: 'true' });
  expect(run.masked).toEqual(['token']);
  expect(run.annotations).toEqual([
    { level: 'error', message: '100%\nwrong', file: 'a,b.yaml', line: '3' },
    { level: 'warning', message: 'old syntax' },
    { level: 'notice', message: 'after' },
  ]);
});
