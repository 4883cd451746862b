// Helpers that the tests of pruning, destroying and validation share.
import * as t from '../support/index.js';

export function dependsOn(object: object, reference: string) {
  return t.annotated(object, { 'config.kubernetes.io/depends-on': reference });
}

export function withFinalizer(object: any) {
  return { ...object, metadata: { ...object.metadata, finalizers: ['example.com/hold'] } };
}

/** A Deployment whose pods mount a ConfigMap. */
export function mounting(name: string, configMap: string, spec?: object) {
  return t.deployment(name, { spec, podSpec: { volumes: [{ name: 'config', configMap: { name: configMap } }] } });
}

export function warningsOf({ annotations }: t.ActionRun) {
  return annotations.filter(({ level }) => level === 'warning').map(({ message }) => message);
}
