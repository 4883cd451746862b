// Builds the action and the command line: npm run bundle [-- FOLDER]
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import ncc from '@vercel/ncc';

const root = fs.realpathSync(path.join(import.meta.dirname, '..'));
const folder = path.resolve(process.argv[2] ?? path.join(root, 'dist'));
const { version } = JSON.parse(fs.readFileSync(path.join(root, 'package.json'), 'utf8'));

// Our libraries import these at once, but few runs use them. Each package becomes a file of its own, and is loaded,
// like each of the built-in modules, when one of its exports is first read.
const LAZY_PACKAGES = [
  '@actions/exec',
  '@actions/http-client',
  '@actions/http-client/lib/auth',
  'hpagent',
  'jsonpath-plus',
  'openid-client',
  'rfc4648',
  'socks',
  'socks-proxy-agent',
  'undici',
];
const LAZY_BUILTINS = ['child_process', 'https', 'readline', 'readline/promises', 'zlib'];
const LAZY_REQUIRE = /require\("lazy:([^"]+)"\)/g;

const fileOf = (name) => `${name.replace('@', '').replaceAll('/', '-')}.js`;

/** Webpack asks every module for `__esModule` as it imports it, which must not count as a use. */
function lazyModule(name) {
  const load = `require(${JSON.stringify(LAZY_PACKAGES.includes(name) ? `./${fileOf(name)}` : name)})`;
  return `new Proxy({}, { get: (_, key) => key === "__esModule" ? undefined : ${load}[key], ownKeys: () => Object.keys(${load}) })`;
}

const files = new Map();
const licences = new Set();

/** Bundles `entry` as `file`, and then each lazy package that it turns out to import. */
async function bundle(entry, file, ownName) {
  files.set(file, '');
  const lazy = [...LAZY_PACKAGES, ...LAZY_BUILTINS.flatMap((name) => [name, `node:${name}`])];
  const { code, assets } = await ncc(entry, {
    externals: {
      ...Object.fromEntries(lazy.filter((name) => name !== ownName).map((name) => [name, `lazy:${name}`])),
      // The generated API classes of @kubernetes/client-node: 18 MB that only `makeApiClient` needs.
      './gen/index.js': 'lazy:./not-bundled.js',
    },
    // Node starts CommonJS sooner than an ES module.
    esm: false,
    filename: file,
    target: 'es2022',
    transpileOnly: true,
    cache: false,
    quiet: true,
    license: 'licenses.txt',
  });
  const { 'licenses.txt': licence, ...chunks } = assets;
  licences.add(String(licence?.source ?? '').trim());
  for (const [name, { source }] of Object.entries({ ...chunks, [file]: { source: code } })) {
    const text = String(source);
    files.set(
      name,
      text.replace(LAZY_REQUIRE, (_, imported) => lazyModule(imported)),
    );
    for (const [, imported] of text.matchAll(LAZY_REQUIRE)) {
      if (!LAZY_PACKAGES.includes(imported) || files.has(fileOf(imported))) continue;
      await bundle(fileURLToPath(import.meta.resolve(imported)), fileOf(imported), imported);
    }
  }
}

if (fs.existsSync(folder) && fs.readdirSync(folder).length > 0 && !fs.existsSync(path.join(folder, 'action.js'))) {
  console.error(`${folder} holds something other than a bundle. Name an empty or new folder.`);
  process.exit(1);
}

// Module IDs are hashes of paths relative to the working directory.
process.chdir(root);
await bundle(path.join(root, 'src/index.ts'), 'index.js');
files.set('action.js', "require('./index.js').action();\n");
files.set('cli.js', `#!/usr/bin/env node\nrequire('./index.js').cli('${version}');\n`);
files.set('package.json', '{ "type": "commonjs" }\n');
files.set('licenses.txt', `${[...licences].filter(Boolean).join('\n\n\n')}\n`);

fs.rmSync(folder, { recursive: true, force: true });
fs.mkdirSync(folder, { recursive: true });
for (const [name, text] of files) {
  // Git stores every line end as LF, and a rebuild must equal what it stored.
  fs.writeFileSync(path.join(folder, name), text.replaceAll('\r\n', '\n'), { mode: name === 'cli.js' ? 0o755 : 0o644 });
}
