import { groupKindOf, idOf } from '../model/identity.js';
import type { KubeObject } from '../model/object.js';
import type { HealthCheck } from '../model/settings.js';
import { isDated } from './custom/conditions.js';
import { generalHealth } from './custom/general.js';
import { compileHealthChecks } from './custom/health-checks.js';
import { popularHealth } from './custom/popular.js';
import { progressing, UNOBSERVED, type Assess, type Health } from './health.js';
import { builtInHealth } from './kinds/built-in.js';
import { isBehind } from './status.js';

function customHealth(object: KubeObject, rule: (object: KubeObject) => Health | undefined): Health {
  const health = isBehind(object) ? UNOBSERVED : (rule(object) ?? generalHealth(object));
  return { ...health, undated: object.status !== undefined && !isDated(object) };
}

/** The user's checks come first, then the rules for built-in kinds, those for popular ones, and the general ones. */
export async function loadHealthRules(checks: HealthCheck[]): Promise<Assess> {
  const checkByKind = await compileHealthChecks(checks);
  return (object) => {
    const check = checkByKind.get(groupKindOf(idOf(object)));
    const health = check ? customHealth(object, check) : (builtInHealth(object) ?? customHealth(object, popularHealth));
    // A Job that has ended keeps its outcome while it is being removed.
    const hasEnded = health.final || (health.state === 'ready' && object.kind === 'Job');
    return object.metadata.deletionTimestamp && !hasEnded ? progressing('It is being deleted.') : health;
  };
}
