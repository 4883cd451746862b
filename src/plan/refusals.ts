import type { ApiError } from '../kube/errors.js';
import { explainForbidden, isForbidden } from '../kube/forbidden.js';
import { describeCauses, followField, invalidFieldOf } from '../kube/invalid.js';
import { isSecret } from '../model/object.js';
import type { Redactor } from '../model/redactor.js';
import { invalid, type Apply } from './change.js';
import { sourceOfField } from './declaring/directives.js';

export function describeRefusal(error: ApiError, { declared }: Apply, redactor: Redactor): string {
  if (isForbidden(error)) return explainForbidden(error);
  const text = describeCauses(error);
  const mayEcho = isSecret(declared.object) || declared.secretFields.length > 0;
  return `The server refuses it: ${mayEcho ? redactor.cleanEcho(text) : text}`;
}

/** The change as invalid, at the line of the field that the server names. */
export function refused(apply: Apply, error: ApiError, redactor: Redactor, advice = ''): Apply {
  const { manifest } = apply.declared;
  const { path } = followField(invalidFieldOf(error), manifest.object);
  const message = describeRefusal(error, apply, redactor);
  const source = path.length > 0 ? sourceOfField(manifest, path) : manifest.source;
  return invalid({ ...apply, refusal: error }, advice ? `${message.replace(/\.$/, '')}. ${advice}` : message, source);
}
