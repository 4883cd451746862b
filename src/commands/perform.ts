import type { Outcome } from '../model/events.js';
import type { Command } from '../model/settings.js';
import type { Connected } from './connection.js';
import { deploy } from './deploy.js';
import { preview } from './preview.js';
import { reconcile } from './reconcile.js';
import { openSession, type Session } from './session.js';
import { status } from './status.js';

export const COMMANDS: Record<Command, (session: Session) => Promise<Outcome>> = {
  plan: preview,
  'plan-destroy': preview,
  apply: deploy,
  destroy: deploy,
  status,
  reconcile,
};

export async function perform(connected: Connected): Promise<Outcome> {
  return COMMANDS[connected.settings.command](await openSession(connected));
}
