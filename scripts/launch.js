// Runs a TypeScript file on a clone that may have no packages yet: node scripts/launch.js FILE [ARGUMENT...]
import { execSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';

const read = (file) => (existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined);

const { packages } = read('package-lock.json');
const isInstalled = (name) =>
  read(`node_modules/${name}/package.json`)?.version === packages[`node_modules/${name}`].version;
if (!Object.keys(packages[''].devDependencies).every(isInstalled)) {
  execSync('npm ci --include=dev --no-audit --no-fund', { stdio: 'inherit' });
}

const { register } = await import('tsx/esm/api');
register();
const [file] = process.argv.splice(2, 1);
await import(pathToFileURL(file).href);
