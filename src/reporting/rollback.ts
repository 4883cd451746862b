import type { Action, ObjectReport, RollbackReport } from '../model/report.js';
import { isSuccess } from '../model/result.js';
import { ACTIONS, hasProblem, labelOf } from './objects.js';
import { titleOf } from './problems.js';
import { firstOf } from './text.js';

const UNDONE: Partial<Record<Action, string>> = {
  create: 'restored',
  update: 'restored',
  replace: 'restored',
  delete: 'removed',
};
const MOST_LISTED = 20;

/** How a channel sets a name, and a message, apart from our own words. */
type Quoting = Record<'name' | 'message', (text: string) => string>;

export function rollbackTitleOf({ succeeded }: RollbackReport): string {
  return succeeded ? 'The rollback succeeded' : 'The rollback failed too';
}

/** Lists the hooks whose effects stay, then what was undone. An object that failed to roll back is a problem of its own. */
export function rollbackItemsOf({ objects, hooksNotUndone }: RollbackReport, quote: Quoting): string[] {
  const describe = (object: ObjectReport): string => {
    const isDone = isSuccess(object.status);
    const name = quote.name(labelOf(object));
    if (isDone && UNDONE[object.action]) return `${name} was ${UNDONE[object.action]}`;
    if (isDone && object.action === 'keep' && object.message) return `${name}: ${quote.message(object.message)}`;
    const words = isDone ? `${name} was ${ACTIONS[object.action].past}` : titleOf([object], quote.name);
    return object.message ? `${words}: ${quote.message(object.message)}` : words;
  };
  const touched = objects.filter((object) => !hasProblem(object) && object.action !== 'none');
  return [
    ...hooksNotUndone.map((hook) => `The hook ${quote.name(labelOf(hook))} ran, and was not undone`),
    ...firstOf(touched, MOST_LISTED, describe, String),
  ];
}
