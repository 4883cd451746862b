import { resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { Linter } from 'eslint';
import ts from 'typescript-eslint';
import config from '../../eslint.config.js';

const importRules = (config as Linter.Config[]).filter(({ plugins }) => plugins?.kapply);

function lint(file: string, imported: string) {
  const settings = [{ files: ['**/*.ts'], languageOptions: { parser: ts.parser } }, ...importRules];
  const messages = new Linter().verify(`import type { A } from '${imported}';`, settings, resolve('src', file));
  return messages.map(({ ruleId }) => ruleId);
}

test.each([
  ['a folder may import one below it', 'applier/apply.ts', '../plan/index.js', []],
  ['a folder may not import one above it', 'plan/plan.ts', '../applier/apply.js', ['kapply/import-table']],
  ['plan/ is imported through its index alone', 'applier/apply.ts', '../plan/change.js', ['kapply/import-table']],
  ['files of one folder may not form a cycle, even of types', 'plan/change.ts', './planner.js', ['kapply/no-cycle']],
])('the linter holds that %s', (_, file, imported, broken) => expect(lint(file, imported)).toEqual(broken));
