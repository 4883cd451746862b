import { parseDuration } from '../../model/duration.js';
import { UserError } from '../../model/errors.js';
import { keyOf, type ObjectId } from '../../model/identity.js';
import { at, isList, type Path } from '../../model/json.js';
import type { Manifest, Source } from '../../model/manifest.js';
import { Annotation } from '../../model/annotations.js';
import { annotationOf, type KubeObject } from '../../model/object.js';
import { suggestion } from '../../model/suggest.js';

interface Hook {
  /** `pre-install`, `post-upgrade` and so on. kapply's own hooks run on both occasions. */
  events: string[];
  weight: number;
  deleteOnSuccess: boolean;
  deleteOnFailure: boolean;
}

/** What an object's annotations ask of kapply. */
export interface Directives {
  dependsOn: ObjectId[];
  wait: boolean;
  timeout?: number;
  ignore: Path[];
  hook?: Hook;
}

const OWN_PREFIX = 'kapply.dev/';
const OWN_NAMES = Object.values(Annotation).flatMap((name) => name.split(OWN_PREFIX).slice(1));
const DEPLOY_EVENT = /^(pre|post)-(install|upgrade)$/;
const OTHER_HELM_EVENT = /^((pre|post)-(delete|rollback)|test(-success|-failure)?)$/;
const POINTER_OUTSIDE_IDENTITY = /^\/(?!(apiVersion|kind|metadata(\/name(space)?)?)$)./;

function entriesOf(text: string | undefined): string[] {
  return (text?.split(',') ?? []).map((entry) => entry.trim()).filter(Boolean);
}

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
  return entriesOf(annotationOf(object, Annotation.dependsOn)).flatMap((entry) => parseDependency(entry) ?? []);
}

/** The events of a Helm hook that no deploy runs, such as a test. Undefined for any other object. */
export function foreignHookEvents(object: KubeObject): string[] | undefined {
  const events = entriesOf(annotationOf(object, Annotation.helmHook)?.toLowerCase());
  return events.length > 0 && events.every((event) => OTHER_HELM_EVENT.test(event)) ? events : undefined;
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

function refuse(manifest: Manifest, name: string, value: string, expected: string): never {
  throw new UserError(`The annotation ${name} has "${value}": ${expected}.`, sourceOfAnnotation(manifest, name));
}

function dependenciesOf(manifest: Manifest): ObjectId[] {
  const name = Annotation.dependsOn;
  const seen = new Set<string>();
  return entriesOf(annotationOf(manifest.object, name)).map((entry) => {
    const id = parseDependency(entry);
    if (!id) refuse(manifest, name, entry, 'write GROUP/Kind/name or GROUP/namespaces/NAMESPACE/Kind/name');
    if (seen.has(keyOf(id))) refuse(manifest, name, entry, 'it is listed twice');
    seen.add(keyOf(id));
    return id;
  });
}

function ignoredFieldsOf(manifest: Manifest): Path[] {
  return entriesOf(annotationOf(manifest.object, Annotation.ignore)).map((pointer) =>
    POINTER_OUTSIDE_IDENTITY.test(pointer)
      ? parsePointer(pointer, manifest.object)
      : refuse(manifest, Annotation.ignore, pointer, 'write the JSON pointer of a field, such as /spec/replicas'),
  );
}

function isAwaited(manifest: Manifest): boolean {
  const text = annotationOf(manifest.object, Annotation.wait) ?? 'true';
  if (!/^(true|false)$/i.test(text)) refuse(manifest, Annotation.wait, text, 'write "true" or "false"');
  return text.toLowerCase() === 'true';
}

function timeoutOf(manifest: Manifest): number | undefined {
  const text = annotationOf(manifest.object, Annotation.timeout);
  if (text === undefined) return undefined;
  return parseDuration(text) ?? refuse(manifest, Annotation.timeout, text, 'write a duration such as 90s or 20m');
}

function hookOf(manifest: Manifest): Hook | undefined {
  const read = (name: string): string | undefined => annotationOf(manifest.object, name);
  const ownEvents = entriesOf(read(Annotation.hook)).flatMap((entry) => {
    const [, phase] =
      /^(pre|post)-?apply$/.exec(entry.toLowerCase()) ??
      refuse(manifest, Annotation.hook, entry, 'write pre-apply or post-apply');
    return [`${phase}-install`, `${phase}-upgrade`];
  });
  const helmEvents = entriesOf(read(Annotation.helmHook)?.toLowerCase()).filter((one) => !OTHER_HELM_EVENT.test(one));
  const unknown = helmEvents.find((event) => !DEPLOY_EVENT.test(event));
  if (unknown) refuse(manifest, Annotation.helmHook, unknown, 'Helm has no such hook');

  const events = [...ownEvents, ...helmEvents];
  if (events.length === 0) return undefined;
  const policies = entriesOf(read(Annotation.helmHookDeletePolicy));
  return {
    events,
    weight: Number.parseInt(read(Annotation.helmHookWeight) ?? '') || 0,
    deleteOnSuccess: policies.includes('hook-succeeded'),
    deleteOnFailure: policies.includes('hook-failed'),
  };
}

/** Throws a `UserError` at the line of the first annotation that is not valid. */
export function directivesOf(manifest: Manifest): Directives {
  checkAnnotationNames(manifest);
  return {
    dependsOn: dependenciesOf(manifest),
    ignore: ignoredFieldsOf(manifest),
    wait: isAwaited(manifest),
    timeout: timeoutOf(manifest),
    hook: hookOf(manifest),
  };
}
