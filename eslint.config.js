import path from 'node:path';
import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

const PLAN_IMPORTS = ['kube', 'ssa', 'values', 'helm', 'cluster', 'inventory', 'health'];

/** What each folder of src/ may import, types included. Each may import model/. */
const MAY_IMPORT = {
  model: [],
  kube: [],
  ssa: ['kube'],
  options: [],
  hosts: [],
  values: [],
  reporting: [],
  cluster: ['kube'],
  files: [],
  helm: ['kube', 'cluster', 'files'],
  manifests: ['kube', 'files', 'values', 'helm'],
  inventory: ['kube', 'cluster'],
  health: ['kube', 'cluster', 'values'],
  wait: ['kube', 'cluster', 'health'],
  plan: PLAN_IMPORTS,
  applier: [...PLAN_IMPORTS, 'plan', 'wait'],
  ephemeral: ['kube', 'cluster'],
  commands: [...PLAN_IMPORTS, 'plan', 'wait', 'applier', 'manifests', 'ephemeral'],
  // The entry points, which lie in src/ itself.
  '.': ['options', 'hosts', 'commands', 'reporting'],
};

/** Packages that only some folders may use. */
const PACKAGE_USERS = {
  '@actions/': ['hosts', 'reporting', 'ephemeral'],
  '@kubernetes/': ['model', 'kube', 'cluster'],
};

const SOURCE = path.join(import.meta.dirname, 'src');

function folderOf(file) {
  const [first, ...rest] = path.relative(SOURCE, file).split(path.sep);
  return rest.length > 0 ? first : '.';
}

/** Unlike `no-restricted-imports`, it resolves paths, sees `import()`, and bars a folder that the table lacks. */
const importTable = {
  create(context) {
    const from = folderOf(context.filename);
    const isAllowed = (name) => {
      if (!name.startsWith('.')) {
        return Object.entries(PACKAGE_USERS).every(([scope, users]) => !name.startsWith(scope) || users.includes(from));
      }
      const to = folderOf(path.resolve(context.filename, '..', name));
      return to === from || to === 'model' || MAY_IMPORT[from]?.includes(to);
    };
    return {
      'ImportDeclaration, ImportExpression, ExportAllDeclaration, ExportNamedDeclaration, TSImportType'({ source }) {
        if (typeof source?.value !== 'string' || isAllowed(source.value)) return;
        context.report({ node: source, message: `src/${from} may not import ${source.value}: see eslint.config.js.` });
      },
    };
  },
};

const UNTYPED_TEST_RULES = ['argument', 'assignment', 'call', 'member-access', 'return'].map(
  (what) => `no-unsafe-${what}`,
);

export default [
  { ignores: ['dist', 'coverage'] },
  js.configs.recommended,
  ...ts.configs.recommendedTypeChecked,
  {
    languageOptions: { globals: globals.node, parserOptions: { projectService: true } },
    rules: {
      eqeqeq: ['error', 'smart'],
      // Escaping and stripping control characters is part of the job.
      'no-control-regex': 'off',
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
      // An abort's reason has no type.
      '@typescript-eslint/prefer-promise-reject-errors': [
        'error',
        { allowThrowingAny: true, allowThrowingUnknown: true },
      ],
    },
  },
  {
    files: ['**/*.ts'],
    ignores: ['__tests__/**'],
    rules: { '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }] },
  },
  {
    files: ['src/**'],
    plugins: { kapply: { rules: { 'import-table': importTable } } },
    rules: { 'kapply/import-table': 'error' },
  },
  { files: ['src/*/**'], rules: { 'no-console': 'error' } },
  {
    files: ['__tests__/**'],
    rules: Object.fromEntries(
      [...UNTYPED_TEST_RULES, 'no-explicit-any', 'require-await'].map((rule) => [`@typescript-eslint/${rule}`, 'off']),
    ),
  },
  // It takes the command `apply` of a test's application for that of a function.
  { files: ['__tests__/**'], rules: { 'prefer-spread': 'off' } },
  { files: ['**/*.{js,mjs,cjs}'], ...ts.configs.disableTypeChecked },
];
