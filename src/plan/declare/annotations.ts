import { HelmAnnotation, helmHookOf, type Hook } from '../../helm/hooks.js';
import { parseDuration } from '../../model/duration.js';
import { UserError } from '../../model/errors.js';
import { at, isList, type Path } from '../../model/json.js';
import type { Manifest, Source } from '../../model/manifest.js';
import { Annotation, annotationOf, commaSeparated, keyOf, type KubeObject, type ObjectId } from '../../model/object.js';
import { suggestion } from '../../model/text.js';

/** What an object's annotations ask of kapply. */
export interface ObjectOptions {
  dependsOn: ObjectId[];
  wait: boolean;
  restartOnChange?: boolean;
  timeout?: number;
  ignore: Path[];
  hook?: Hook;
}

const OWN_PREFIX = 'kapply.dev/';
const OWN_NAMES = Object.values(Annotation).flatMap((name) => name.split(OWN_PREFIX).slice(1));
const POINTER_OUTSIDE_IDENTITY = /^\/(?!(apiVersion|kind|metadata(\/name(space)?)?)$)./;

export function sourceOfField({ source, lineOf }: Manifest, path: Path): Source {
  return lineOf ? { file: source.file, line: lineOf(path) } : source;
}

export function sourceOfAnnotation(manifest: Manifest, name: string): Source {
  return sourceOfField(manifest, ['metadata', 'annotations', name]);
}

function parseDependency(entry: string): ObjectId | undefined {
  const [, group = '', namespace = '', kind, name] =
    /^([^/]*)\/(?:namespaces\/([^/]+)\/)?([^/]+)\/([^/]+)$/.exec(entry) ?? [];
  return kind && name ? { group, kind, namespace, name } : undefined;
}

/** For a live object, whose annotation can no longer be corrected: what cannot be read is passed over. */
export function readableDependenciesOf(object: KubeObject): ObjectId[] {
  return commaSeparated(annotationOf(object, Annotation.dependsOn)).flatMap((entry) => parseDependency(entry) ?? []);
}

function parsePointer(pointer: string, object: KubeObject): Path {
  const path: (string | number)[] = [];
  for (const token of pointer.split('/').slice(1)) {
    const key = token.replaceAll('~1', '/').replaceAll('~0', '~');
    path.push(isList(at(object, ...path)) && /^\d+$/.test(key) ? +key : key);
  }
  return path;
}

/** A mistyped `hook` would otherwise let a migration run beside the rollout that should wait for it. */
function checkAnnotationNames(manifest: Manifest): void {
  for (const key of Object.keys(manifest.object.metadata.annotations ?? {})) {
    const name = key.slice(OWN_PREFIX.length);
    if (!key.startsWith(OWN_PREFIX) || OWN_NAMES.includes(name)) continue;
    const message = `There is no annotation ${key}.${suggestion(name, OWN_NAMES)}`;
    throw new UserError(message, sourceOfAnnotation(manifest, key));
  }
}

function reject(manifest: Manifest, name: string, value: string, expected: string): never {
  throw new UserError(`The annotation ${name} has "${value}": ${expected}.`, sourceOfAnnotation(manifest, name));
}

function dependenciesOf(manifest: Manifest): ObjectId[] {
  const name = Annotation.dependsOn;
  const seen = new Set<string>();
  return commaSeparated(annotationOf(manifest.object, name)).map((entry) => {
    const id = parseDependency(entry);
    if (!id) reject(manifest, name, entry, 'write GROUP/Kind/name or GROUP/namespaces/NAMESPACE/Kind/name');
    if (seen.has(keyOf(id))) reject(manifest, name, entry, 'it is listed twice');
    seen.add(keyOf(id));
    return id;
  });
}

function ignoredFieldsOf(manifest: Manifest): Path[] {
  return commaSeparated(annotationOf(manifest.object, Annotation.ignore)).map((pointer) =>
    POINTER_OUTSIDE_IDENTITY.test(pointer)
      ? parsePointer(pointer, manifest.object)
      : reject(manifest, Annotation.ignore, pointer, 'write the JSON pointer of a field, such as /spec/replicas'),
  );
}

function booleanOf(manifest: Manifest, name: string): boolean | undefined {
  const text = annotationOf(manifest.object, name);
  if (text === undefined) return undefined;
  if (!/^(true|false)$/i.test(text)) reject(manifest, name, text, 'write "true" or "false"');
  return text.toLowerCase() === 'true';
}

function timeoutOf(manifest: Manifest): number | undefined {
  const text = annotationOf(manifest.object, Annotation.timeout);
  if (text === undefined) return undefined;
  return parseDuration(text) ?? reject(manifest, Annotation.timeout, text, 'write a duration such as 90s or 20m');
}

function hookOf(manifest: Manifest): Hook | undefined {
  const ownEvents = commaSeparated(annotationOf(manifest.object, Annotation.hook)).flatMap((entry) => {
    const [, phase] =
      /^(pre|post)-?apply$/.exec(entry.toLowerCase()) ??
      reject(manifest, Annotation.hook, entry, 'write pre-apply or post-apply');
    return [`${phase}-install`, `${phase}-upgrade`];
  });
  const hook = helmHookOf(manifest.object, (event) =>
    reject(manifest, HelmAnnotation.hook, event, 'Helm has no such hook'),
  );
  const events = [...ownEvents, ...hook.events];
  return events.length > 0 ? { ...hook, events } : undefined;
}

/** Throws a `UserError` at the line of the first annotation that is not valid. */
export function optionsOf(manifest: Manifest): ObjectOptions {
  checkAnnotationNames(manifest);
  return {
    dependsOn: dependenciesOf(manifest),
    ignore: ignoredFieldsOf(manifest),
    wait: booleanOf(manifest, Annotation.wait) ?? true,
    restartOnChange: booleanOf(manifest, Annotation.restartOnChange),
    timeout: timeoutOf(manifest),
    hook: hookOf(manifest),
  };
}
