import { parseDuration } from '../../model/duration.js';
import { UserError } from '../../model/errors.js';
import { keyOf, type ObjectId } from '../../model/identity.js';
import { at, isList, type Path } from '../../model/json.js';
import type { Manifest, Source } from '../../model/manifest.js';
import { Annotation } from '../../model/marks.js';
import { annotationOf, type KubeObject } from '../../model/object.js';
import { suggestion } from '../../model/suggest.js';

export interface Hook {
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

/** Throws a `UserError` at the annotation's line. */
export function directivesOf(manifest: Manifest): Directives {
  checkAnnotationNames(manifest);
  const { object } = manifest;
  const read = (name: string): string | undefined => annotationOf(object, name);
  const refuse = (name: string, value: string | undefined, expected: string): never => {
    throw new UserError(`The annotation ${name} has "${value}": ${expected}.`, sourceOfAnnotation(manifest, name));
  };

  const seen = new Set<string>();
  const dependsOn = entriesOf(read(Annotation.dependsOn)).map((entry) => {
    const id =
      parseDependency(entry) ??
      refuse(Annotation.dependsOn, entry, 'write GROUP/Kind/name or GROUP/namespaces/NAMESPACE/Kind/name');
    if (seen.has(keyOf(id))) refuse(Annotation.dependsOn, entry, 'it is listed twice');
    seen.add(keyOf(id));
    return id;
  });

  const ignore = entriesOf(read(Annotation.ignore)).map((pointer) =>
    /^\/(?!(apiVersion|kind|metadata(\/name(space)?)?)$)./.test(pointer)
      ? parsePointer(pointer, object)
      : refuse(Annotation.ignore, pointer, 'write the JSON pointer of a field, such as /spec/replicas'),
  );

  const wait = read(Annotation.wait) ?? 'true';
  if (!/^(true|false)$/i.test(wait)) refuse(Annotation.wait, wait, 'write "true" or "false"');
  const timeoutText = read(Annotation.timeout);
  const timeout =
    timeoutText === undefined
      ? undefined
      : (parseDuration(timeoutText) ?? refuse(Annotation.timeout, timeoutText, 'write a duration such as 90s or 20m'));

  const ownHook = entriesOf(read(Annotation.hook)).flatMap((entry) => {
    const [, phase] =
      /^(pre|post)-?apply$/.exec(entry.toLowerCase()) ??
      refuse(Annotation.hook, entry, 'write pre-apply or post-apply');
    return [`${phase}-install`, `${phase}-upgrade`];
  });
  const helmHook = entriesOf(read(Annotation.helmHook)?.toLowerCase()).filter((event) => !OTHER_HELM_EVENT.test(event));
  for (const event of helmHook)
    if (!DEPLOY_EVENT.test(event)) refuse(Annotation.helmHook, event, 'Helm has no such hook');
  const policies = entriesOf(read(Annotation.helmHookDeletePolicy));
  const hook = {
    events: [...ownHook, ...helmHook],
    weight: Number.parseInt(read(Annotation.helmHookWeight) ?? '') || 0,
    deleteOnSuccess: policies.includes('hook-succeeded'),
    deleteOnFailure: policies.includes('hook-failed'),
  };
  return {
    dependsOn,
    wait: wait.toLowerCase() === 'true',
    timeout,
    ignore,
    hook: hook.events.length > 0 ? hook : undefined,
  };
}
