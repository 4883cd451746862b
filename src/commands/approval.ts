import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { messageOf, UserError } from '../model/errors.js';
import { at, isList, isRecord, listAt, textAt } from '../model/json.js';
import type { ObjectReport } from '../model/report.js';
import { decodeText } from '../model/text.js';
import type { Approval } from '../plan/gate.js';
import type { Session } from './session.js';

const PLAN_ID = /^[\da-f]{16}$/;

function isReport(object: unknown): object is ObjectReport {
  const diff = at(object, 'diff');
  return textAt(object, 'name') !== undefined && isList(diff) && diff.every(isRecord);
}

/** The plan that `expect-plan` names. */
export async function readApproval({ settings, host, store, destroying }: Session): Promise<Approval | undefined> {
  const { expectPlan } = settings;
  if (expectPlan === undefined) return undefined;
  if (PLAN_ID.test(expectPlan)) return { planId: expectPlan };

  const refuse = (why: string): UserError =>
    new UserError(`expect-plan is "${expectPlan}", which ${why}. Nothing was changed.`);
  const bytes = await readFile(resolve(host.workspace, expectPlan)).catch((error: unknown) => {
    throw refuse(`is neither a plan ID nor a file that can be read (${messageOf(error)})`);
  });
  let result: unknown;
  try {
    result = JSON.parse(decodeText(bytes));
  } catch {
    throw refuse("is not a plan's result file: it is not JSON");
  }
  const [command, planId] = [destroying ? 'plan-destroy' : 'plan', textAt(result, 'planId')];
  if (textAt(result, 'command') !== command) throw refuse(`is not the result file of a ${command}`);
  if (!planId || textAt(result, 'result') !== 'succeeded')
    throw refuse(`is the result of a ${command} that did not succeed`);
  const planned = `${textAt(result, 'inventory', 'namespace')}/${textAt(result, 'inventory', 'name')}`;
  if (planned !== `${store.address.namespace}/${store.address.name}`)
    throw refuse(`is a plan for another inventory, ${planned}`);
  const objects = listAt(result, 'objects');
  if (!objects.every(isReport)) throw refuse('is damaged: its objects are not as a plan writes them');
  return { planId, objects };
}
