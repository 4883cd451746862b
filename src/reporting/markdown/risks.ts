import type { ObjectReport } from '../../model/report.js';
import type { Result } from '../../model/result.js';
import { isPreview } from '../../model/settings.js';
import { counted } from '../../model/words.js';
import { ACTIONS, isLeftOut, labelOf, worthShowing } from '../objects.js';
import { remarkOf } from '../problems.js';
import { firstOf } from '../text.js';
import { alert, bullet, code, fitting, prose } from './syntax.js';

const MOST_NAMED = 20;

/** The warning that opens a plan which deletes or replaces, and the objects that it names if it names them all. */
export function risksOf(result: Result, room: number): { block: string; named: ReadonlySet<ObjectReport> } {
  const risks = isPreview(result.command) ? worthShowing(result.objects).filter(isRisk) : [];
  const render = (risk: ObjectReport): string => bullet(describe(risk, result.warnings));
  const items = fitting(risks.slice(0, MOST_NAMED), room, render, () => '').filter(Boolean);
  const unnamed = risks.length - items.length;
  const deleted = risks.filter(({ action }) => action === 'delete').length;
  const effects = [
    deleted > 0 && `deletes ${counted(deleted, 'object')}`,
    risks.length > deleted && `replaces ${counted(risks.length - deleted, 'object')}`,
  ];
  const title = `**This ${effects.filter(Boolean).join(' and ')}.**`;
  const block = alert('WARNING', [title, ...items, ...(unnamed > 0 ? [`- … and ${unnamed} more, below`] : [])]);
  return { block: risks.length > 0 ? block : '', named: new Set(unnamed > 0 ? [] : risks) };
}

/** A hook is replaced on every run, so that is no risk. */
function isRisk(object: ObjectReport): boolean {
  return (object.action === 'delete' || (object.action === 'replace' && !object.hook)) && !isLeftOut(object);
}

function describe(object: ObjectReport, warnings: readonly string[]): string {
  const forcing = object.diff.filter(({ forcesReplacement }) => forcesReplacement);
  const fields = firstOf(forcing, 3, ({ path }) => code(path), String).join(', ');
  const reason = prose(remarkOf(object, warnings)) || (fields && `${fields} cannot change in place`);
  return `${ACTIONS[object.action].verb} ${code(labelOf(object))}${reason && `: ${reason}`}`;
}
