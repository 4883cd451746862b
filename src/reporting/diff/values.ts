import { isList, isRecord, toJson } from '../../model/json.js';

/** Text that reads as itself without quotes: not a number, a boolean, a structure or one of our own remarks. */
const PLAIN =
  /^(?!(?:true|false|null|yes|no|on|off|y|n)$)(?![\d.+-]+$)(?:[\p{L}\d_/.$]|--?\w|\*\*\*)(?!.*(?:: | #|\s$|:$)).*$/iu;

function isBlock(value: unknown): value is string {
  return typeof value === 'string' && value.trimEnd().includes('\n');
}

/** A value that takes one line, or undefined for one that takes more. */
export function inline(value: unknown): string | undefined {
  if (typeof value === 'string') return isBlock(value) ? undefined : PLAIN.test(value) ? value : JSON.stringify(value);
  const isNested = isList(value) ? value.length > 0 : isRecord(value) && Object.keys(value).length > 0;
  return isNested ? undefined : toJson(value);
}

/** `key: value` as YAML has it. Lazy, unlike a YAML library: a reader sees only the top of a CRD's megabyte. */
export function* entryLines(key: string, value: unknown, indent = ''): Generator<string> {
  const short = inline(value);
  yield `${indent}${key}:${short === undefined ? (isBlock(value) ? ' |' : '') : ` ${short}`}`;
  if (short === undefined) yield* valueLines(value, `${indent}  `);
}

export function* valueLines(value: unknown, indent = ''): Generator<string> {
  const short = inline(value);
  if (short !== undefined) yield indent + short;
  else if (isList(value)) for (const item of value) yield* itemLines(item, indent);
  else if (isRecord(value)) for (const [key, child] of Object.entries(value)) yield* entryLines(key, child, indent);
  else for (const line of String(value).replace(/\n$/, '').split('\n')) yield indent + line;
}

function* itemLines(item: unknown, indent: string): Generator<string> {
  let isFirst = !isBlock(item);
  if (!isFirst) yield `${indent}- |`;
  for (const line of valueLines(item, `${indent}  `)) {
    yield isFirst ? `${indent}- ${line.slice(indent.length + 2)}` : line;
    isFirst = false;
  }
}
