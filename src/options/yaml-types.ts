import { CORE_SCHEMA, FAILSAFE_SCHEMA, loadAll, YAMLException, type Schema } from 'js-yaml';
import { isList, isRecord, type JsonRecord } from '../model/json.js';
import type { HealthCheck } from '../model/settings.js';
import { suggestion } from '../model/suggest.js';
import { BadValue, reject, type ValueType } from './value-types.js';

/** Few enough that aliases of aliases cannot make an input huge. */
const MOST_ALIASES = 20;

/** Undefined for text that holds only comments. The parser's reason may quote the text, so a secret gets none. */
function parseYaml(text: string, schema: Schema, secret = false): unknown {
  let documents: unknown[];
  try {
    documents = loadAll(text, { schema, maxAliases: MOST_ALIASES });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const place = error.mark ? ` on its line ${error.mark.line + 1}` : '';
    const reason = secret ? '' : `: ${error.reason}`;
    throw new BadValue(`is not valid YAML${place}${reason}. Put quotes around a value with special characters.`);
  }
  if (documents.length > 1) throw new BadValue('must be one YAML document, but holds a "---" line.');
  return documents[0];
}

function entriesOf(text: string, schema: Schema, secret: boolean): [string, unknown][] {
  const mapping = parseYaml(text, schema, secret) ?? {};
  if (isRecord(mapping)) return Object.entries(mapping);
  const allowed = 'a YAML mapping, with "name: value" on each line';
  if (secret) throw new BadValue(`must be ${allowed}.`);
  return reject(text.trim(), allowed);
}

/** The failsafe schema knows only strings, so `1.10`, `007` and `null` stay as they were typed. */
export function textMapping({ secret }: { secret: boolean }): ValueType<Record<string, string>> {
  const asText = ([name, value]: [string, unknown]): [string, string] => {
    if (typeof value === 'string') return [name, value];
    throw new BadValue(`gives ${JSON.stringify(name)} a list or a mapping, but must give it text. Put it in quotes.`);
  };
  return {
    placeholder: 'NAME=TEXT...',
    isMapping: true,
    parse: (texts) => Object.fromEntries(texts.flatMap((text) => entriesOf(text, FAILSAFE_SCHEMA, secret)).map(asText)),
  };
}

export const templateMapping: ValueType<JsonRecord> = {
  placeholder: 'NAME=TEMPLATE...',
  isMapping: true,
  parse: (texts) => Object.fromEntries(texts.flatMap((text) => entriesOf(text, CORE_SCHEMA, false))),
};

const REQUIRED_KEYS = ['apiVersion', 'kind', 'current'];
const CHECK_KEYS = [...REQUIRED_KEYS, 'failed', 'inProgress'];
const CHECK_SHAPE = 'apiVersion, kind and current, and optionally failed and inProgress';

function asHealthCheck(item: unknown, index: number): HealthCheck {
  const fail = (problem: string, hint = ''): never => {
    throw new BadValue(`has an item, number ${index + 1}, that ${problem}. Each has ${CHECK_SHAPE}.${hint}`);
  };
  if (!isRecord(item)) return fail('is not a mapping');
  for (const [key, value] of Object.entries(item)) {
    if (!CHECK_KEYS.includes(key)) fail(`has the unknown key ${JSON.stringify(key)}`, suggestion(key, CHECK_KEYS));
    if (typeof value !== 'string' || value.trim() === '') fail(`has no text for ${key}`);
  }
  for (const key of REQUIRED_KEYS) if (!(key in item)) fail(`lacks ${key}`);
  return item as unknown as HealthCheck;
}

export const healthChecks: ValueType<HealthCheck[]> = {
  placeholder: 'YAML...',
  parse: (texts) =>
    texts
      .flatMap((text) => {
        const items = parseYaml(text, FAILSAFE_SCHEMA) ?? [];
        return isList(items) ? items : reject(text.trim(), `a YAML list whose items have ${CHECK_SHAPE}`);
      })
      .map(asHealthCheck),
};
