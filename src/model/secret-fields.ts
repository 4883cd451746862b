import { Annotation } from './annotations.js';
import { annotationOf, type KubeObject } from './object.js';

/** The fields that a live object remembers as secret, each as its steps. A damaged mark covers the whole object. */
export function storedSecretFields(live: KubeObject | undefined): string[][] {
  const text = live && annotationOf(live, Annotation.secretFields);
  if (!text) return [];
  try {
    return (JSON.parse(text) as unknown[][]).map((steps) => steps.map(String));
  } catch {
    return [[]];
  }
}
