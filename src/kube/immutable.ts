// Tells an immutable field from the other reasons for which the server refuses an update.
import type { V1StatusCause } from '@kubernetes/client-node';
import { at, isRecord, listAt, recordAt, textAt } from '../model/json.js';
import { isWithin } from './invalid.js';

/** How the validation of built-in kinds words it, and most authors of CRDs. */
const SAYS_IMMUTABLE =
  /\bimmutable\b|\b(may|must|can) ?not (be )?(chang|modif|updat|renam)|\bupdates to .* are forbidden|cannot add or remove|only be modified in tandem/i;

/** It may change, but only one way. */
const SAYS_DIRECTION = /\b(decreas|increas|reduc|shr[iu]nk|grow|downgrad|(small|larg|low|high|great)er\b|less\b)/i;

const SUBJECT = String.raw`(?:self|oldSelf)((?:\.\??\w+|\[[^\]]*\]|\(\)|\((?:''|""|\w+)\))*)`;
const SAME_AS_BEFORE = new RegExp(String.raw`\b${SUBJECT}==(?:self|oldSelf)\1(?![\w.[])`, 'g');
const PRESENCE = /has\(self[\w.]*\)/g;

/** A rule of a CRD that compares the new value with the old: https://kubernetes.io/docs/tasks/extend-kubernetes/custom-resources/custom-resource-definitions/#transition-rules */
interface TransitionRule {
  field: string;
  rule: string;
  /** Undefined when an expression makes it. */
  message: string | undefined;
}

function transitionRulesOf(schema: unknown, field = ''): TransitionRule[] {
  if (!isRecord(schema)) return [];
  const own = listAt(schema, 'x-kubernetes-validations').flatMap((validation) => {
    const rule = textAt(validation, 'rule')?.trim() ?? '';
    const message = textAt(validation, 'message')?.trim() || `failed rule: ${rule}`;
    const isComputed = at(validation, 'messageExpression') !== undefined;
    return rule.includes('oldSelf') ? { field, rule, message: isComputed ? undefined : message } : [];
  });
  const properties = Object.entries(recordAt(schema, 'properties'));
  return [
    ...own,
    ...properties.flatMap(([key, child]) => transitionRulesOf(child, field ? `${field}.${key}` : key)),
    ...[schema.items, schema.additionalProperties].flatMap((child) => transitionRulesOf(child, field)),
  ];
}

/** The server's own words, without the value that it quotes before them or the diff that it gives below. */
function verdictOf({ message = '' }: V1StatusCause): string {
  return message.replace(/^Invalid value: ("(?:[^"\\]|\\.)*"|.*[}\]]): /s, '').replace(/\n.*/s, '');
}

/** Whether the server's words say that the field cannot change at all. */
export function saysImmutable(cause: V1StatusCause): boolean {
  return SAYS_IMMUTABLE.test(verdictOf(cause)) && !SAYS_DIRECTION.test(verdictOf(cause));
}

/** Whether the rule asks nothing of the new value but that it be there, or be the old one. */
function forbidsAnyChange(rule: string): boolean {
  // With `optionalOldSelf`, the old value is unwrapped first.
  const plain = rule.replace(/\s/g, '').replace(/oldSelf\.(value\(\)|orValue\(self\))/g, 'oldSelf');
  return !/\bself\b/.test(plain.replace(SAME_AS_BEFORE, '').replace(PRESENCE, ''));
}

function comparesOrder(rule: string): boolean {
  return /[<>]|compareTo|is(Greater|Less)Than/.test(rule);
}

/**
 * Whether the cause comes from a rule that makes a field immutable. The rule decides, as its message is free text.
 * Undefined when no transition rule of the schema gave this cause.
 */
export function isImmutableByRule(cause: V1StatusCause, schema: unknown): boolean | undefined {
  const near = transitionRulesOf(schema).filter(({ field }) => !field || isWithin(cause.field ?? '', field));
  const quoted = near.filter(({ message }) => message !== undefined && cause.message?.endsWith(message));
  const rules = quoted.length > 0 ? quoted : near.filter(({ message }) => message === undefined);
  // Authors give many rules one message, and the deepest is the one that the cause names.
  const depth = Math.max(...rules.map(({ field }) => field.length));
  const failed = rules.filter(({ field }) => field.length === depth);
  if (failed.length === 0) return undefined;
  return failed.some(({ rule }) => forbidsAnyChange(rule) || (saysImmutable(cause) && !comparesOrder(rule)));
}
