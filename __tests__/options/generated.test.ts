import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { load } from 'js-yaml';
import { generatedFiles } from '../../scripts/generated-files.js';
import { readActionInputs } from '../../src/options/action-inputs.js';

test.each(Object.entries(generatedFiles()))('%s is what `npm run generate` writes', (path, text) => {
  expect(readFileSync(path, 'utf8')).toBe(text);
});

test('what the runner passes for action.yml means the same as no input', () => {
  const { inputs } = load(readFileSync('action.yml', 'utf8')) as any;
  const passed = Object.keys(inputs).map((name) => [`INPUT_${name.toUpperCase()}`, inputs[name].default ?? '']);
  const given = { GITHUB_EVENT_NAME: 'push', INPUT_MANIFESTS: 'deploy/', 'INPUT_GITHUB-TOKEN': 'token' };
  expect(readActionInputs({ ...Object.fromEntries(passed), ...given })).toEqual({
    settings: readActionInputs(given).settings,
  });
});
