import { setFlagsFromString } from 'node:v8';
import type { Outcome } from '../model/events.js';
import type { Command } from '../model/settings.js';
import type { Connected } from './connection.js';
import { deploy } from './deploy.js';
import { preview } from './preview.js';
import { reconcile } from './reconcile.js';
import { openSession, type Session } from './session.js';
import { status } from './status.js';

const MANY_OBJECTS = 2000;

export const COMMANDS: Record<Command, (session: Session) => Promise<Outcome>> = {
  plan: preview,
  'plan-destroy': preview,
  apply: deploy,
  destroy: deploy,
  status,
  reconcile,
};

export async function perform(connected: Connected): Promise<Outcome> {
  const { command, period } = connected.settings;
  const session = await openSession(connected);
  // Left alone, V8 lets garbage swell a large or long run to three times the size of what is live.
  if (period > 0 || session.set.manifests.length > MANY_OBJECTS)
    setFlagsFromString('--semi-space-growth-factor=1 --heap-growing-percent=50');
  return COMMANDS[command](session);
}
