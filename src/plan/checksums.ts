// A checksum is masked in case it is of a secret, and so is outside a change's fingerprint. This finds those that are not.
import { createHash } from 'node:crypto';
import { isOfCommitOrImage, mayHashSecret } from '../kube/checksums.js';
import { at, forEachLeaf, recordAt, toJson, type Path } from '../model/json.js';
import { isSecret } from '../model/object.js';
import { isMetadataMap } from '../ssa/mask.js';
import type { Declared } from './change.js';
import { holdsSecretOrGeneratedValues, withBlanks } from './declare/declarations.js';

const ALGORITHMS = ['md5', 'sha1', 'sha256', 'sha512'];

interface Checksum {
  path: Path;
  value: string;
}

function checksumsOf({ object, manifest: { secretPaths = [], generatedPaths = [] } }: Declared): Checksum[] {
  const found: Checksum[] = [];
  forEachLeaf(withBlanks(object, [...secretPaths, ...generatedPaths]), (value, path) => {
    if (typeof value === 'string' && isMetadataMap(path.at(-2)) && mayHashSecret(`${path.at(-1)}`, value))
      found.push({ path, value });
  });
  return found;
}

function secretValuesOf({ object, manifest: { secretPaths = [] } }: Declared): Buffer[] {
  const encoded = isSecret(object) ? Object.values(recordAt(object, 'data')) : [];
  const texts = [...encoded, ...secretPaths.map((path) => at(object, ...path))].map(String);
  return [...texts.map((text) => Buffer.from(text)), ...encoded.map((text) => Buffer.from(String(text), 'base64'))];
}

/** `echo` adds a line break to what it hands to `sha256sum`. */
function hashesOf(value: Buffer): string[] {
  return ALGORITHMS.flatMap((algorithm) =>
    ['', '\n'].flatMap((end) => {
      const hash = createHash(algorithm).update(value).update(end).digest();
      return [hash.toString('hex'), hash.toString('base64')];
    }),
  );
}

/** Gives the function that has those checksums of an object that are of none of the deploy's secrets. */
export function publicChecksumsAmong(all: readonly Declared[]): (declared: Declared) => Checksum[] {
  const holders = all.filter(holdsSecretOrGeneratedValues);
  let hashes: string[] | undefined;
  const hashesSecretValue = ({ value }: Checksum): boolean => {
    const known = (hashes ??= holders.flatMap(secretValuesOf).flatMap(hashesOf));
    return (value.match(/[\w+/]{6,}/g) ?? []).some((word) => known.some((hash) => hash.startsWith(word)));
  };
  const mayDependOnSecret = (declared: Declared): boolean => {
    const text = toJson(declared.object);
    // A chart may hash all of its values, for an object that uses none of the secret ones.
    const isRendered = !declared.manifest.lineOf || /helm/i.test(text);
    return /secret/i.test(text) || holders.some(({ id }) => isRendered || text.includes(id.name));
  };
  return (declared) => {
    const checksums = checksumsOf(declared);
    const isUnrelated = checksums.length > 0 && !mayDependOnSecret(declared);
    return checksums.filter(
      (one) => (isUnrelated || isOfCommitOrImage(`${one.path.at(-1)}`, one.value)) && !hashesSecretValue(one),
    );
  };
}
