import { deploy } from '../deploy/deploy.js';
import { readApproval } from '../deploy/gate.js';
import type { Outcome } from '../model/events.js';
import { policyOf } from '../plan/index.js';
import type { Session } from '../session/session.js';

/** `apply` and `destroy`, which is the deploy of no manifests. */
export async function apply(session: Session, mode: 'apply' | 'destroy'): Promise<Outcome> {
  const policy = policyOf(mode, session.settings);
  const approval = await readApproval(session, mode === 'apply' ? 'plan' : 'plan-destroy');
  return deploy(session, policy, { approval, confirm: policy.isEphemeral ? undefined : session.host.confirm });
}
