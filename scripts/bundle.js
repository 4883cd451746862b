// Builds the action and the command line: npm run bundle [-- FOLDER]
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import ncc from '@vercel/ncc';
import { transformSync } from 'esbuild';

const root = fs.realpathSync(path.join(import.meta.dirname, '..'));
const folder = path.resolve(process.argv[2] ?? path.join(root, 'dist'));

// These are imported at once, mostly by @actions/core, but few runs use them. Each package becomes a file of its own,
// and is loaded, like each of the built-in modules, when one of its exports is first read.
const LAZY_PACKAGES = ['@actions/exec', '@actions/http-client', '@actions/http-client/lib/auth', 'undici'];
const LAZY_BUILTINS = [
  ...['node:child_process', 'node:http', 'node:https', 'node:stream/consumers', 'node:v8', 'node:zlib'],
  // Every run needs these, but not before its handshake has begun.
  ...['crypto', 'node:crypto', 'node:fs/promises', 'node:tls'],
];
const LAZY_MODULES = [...LAZY_PACKAGES, ...LAZY_BUILTINS];
const LAZY_REQUIRE = /require\("lazy:([^"]+)"\)/g;
/** The arrow function that webpack puts around each module. */
const MODULE_WRAPPER = /^\/\*{3}\/ \((\([\w, ]*\)) => \{$/gm;

// A rewrite that matches nothing still gives a working bundle, but a slower one. So the build fails instead.
const unmatched = new Set(['module wrappers', 'lazy requires', ...LAZY_MODULES]);

const files = new Map();
const packageFolders = new Set();

const fileOf = (name) => `${name.replace('@', '').replaceAll('/', '-')}.js`;
const manifestOf = (directory) => JSON.parse(fs.readFileSync(path.join(directory, 'package.json'), 'utf8'));

function fail(message) {
  console.error(message);
  process.exit(1);
}

/** Webpack asks every module for `__esModule` as it imports it, which must not count as a use. */
function lazyModule(name) {
  unmatched.delete('lazy requires');
  unmatched.delete(name);
  const load = `require(${JSON.stringify(LAZY_PACKAGES.includes(name) ? `./${fileOf(name)}` : name)})`;
  return `new Proxy({}, { get: (_, key) => key === "__esModule" ? undefined : ${load}[key], ownKeys: () => Object.keys(${load}) })`;
}

/** Node parses the whole of index.js on every start, and that is most of kapply's own start-up time. */
function quickToParse(code) {
  // V8 compiles a `function` in parentheses at once. Webpack's arrow around each module would be parsed twice.
  const eager = code.replace(MODULE_WRAPPER, '(function $1 {');
  if (eager !== code) unmatched.delete('module wrappers');
  return transformSync(eager, { minify: true, format: 'cjs', target: 'node20', legalComments: 'none', lineLimit: 500 })
    .code;
}

/** Bundles `entry` as `file`, and then each lazy package that it turns out to import. */
async function bundle(entry, file) {
  files.set(file, '');
  const { code, assets, stats } = await ncc(entry, {
    externals: Object.fromEntries(LAZY_MODULES.map((name) => [name, `lazy:${name}`])),
    // Node starts CommonJS sooner than an ES module.
    esm: false,
    filename: file,
    target: 'es2022',
    transpileOnly: true,
    cache: false,
    quiet: true,
  });
  for (const { resource = '' } of stats.compilation.modules) {
    const [directory] = /^.*node_modules[/\\](?!@vercel.ncc)(@[^/\\]+[/\\])?[^/\\]+/.exec(resource) ?? [];
    if (directory) packageFolders.add(directory);
  }
  for (const [name, { source }] of Object.entries({ ...assets, [file]: { source: code } })) {
    const text = String(source);
    // ncc leaves a module that it cannot find to fail at run time.
    const [, missing] = /eval\("require"\)\("([^"]+)"\)/.exec(text) ?? [];
    if (missing) fail(`Cannot find the module ${missing}.`);
    const linked = text.replace(LAZY_REQUIRE, (_, imported) => lazyModule(imported));
    files.set(name, quickToParse(linked));
    for (const [, imported] of text.matchAll(LAZY_REQUIRE)) {
      if (!LAZY_PACKAGES.includes(imported) || files.has(fileOf(imported))) continue;
      await bundle(fileURLToPath(import.meta.resolve(imported)), fileOf(imported));
    }
  }
}

/** ncc's own `license` option misses the packages that webpack merges into the entry module. */
function licenceOf(directory) {
  const { name, version, license } = manifestOf(directory);
  const notices = fs.readdirSync(directory).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  const texts = notices.sort().map((file) => fs.readFileSync(path.join(directory, file), 'utf8').trim());
  return [`${name} ${version} (${license})`, ...texts].join('\n\n');
}

if (fs.existsSync(folder) && fs.readdirSync(folder).length > 0 && !fs.existsSync(path.join(folder, 'action.js'))) {
  fail(`${folder} holds something other than a bundle. Name an empty or new folder.`);
}

// Module IDs are hashes of paths relative to the working directory.
process.chdir(root);
await bundle(path.join(root, 'src/index.ts'), 'index.js');
if (unmatched.size > 0) fail(`These rewrites of scripts/bundle.js matched nothing: ${[...unmatched].join(', ')}.`);
files.set('action.js', "require('./index.js').action();\n");
files.set('cli.js', `#!/usr/bin/env node\nrequire('./index.js').cli('${manifestOf(root).version}');\n`);
files.set('package.json', '{ "type": "commonjs" }\n');
files.set('licenses.txt', `${[...new Set([...packageFolders].map(licenceOf))].sort().join('\n\n-----\n\n')}\n`);

fs.rmSync(folder, { recursive: true, force: true });
fs.mkdirSync(folder, { recursive: true });
for (const [name, text] of files) {
  // Git stores every line end as LF, a licence's too, and a rebuild must equal what it stored.
  const mode = name === 'cli.js' ? 0o755 : 0o644;
  fs.writeFileSync(path.join(folder, name), text.replaceAll('\r\n', '\n'), { mode });
}
