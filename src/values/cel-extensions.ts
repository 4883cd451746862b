// What the library lacks of CEL's standard functions and of the extensions for strings, sets, encoders and optionals.
// Flux turns on those four: https://github.com/fluxcd/pkg/blob/e2cfd1a2/runtime/cel/expression.go
// They are defined in https://github.com/google/cel-go/tree/v0.26.1/ext and, for optionals, in its cel/library.go.
import { EvaluationError, Optional, type Environment } from '@marcbachmann/cel-js';
import { isList } from '../model/json.js';
import { format, timestampText } from './cel-format.js';

const TIMESTAMP = 'google.protobuf.Timestamp';
const DURATION = 'google.protobuf.Duration';

/** The library has no namespaces, so `sets.contains` is a method of a constant. */
function addNamespace(environment: Environment, name: string, type: string): Environment {
  class Namespace {}
  return environment.registerType(type, Namespace).registerConstant(name, type, new Namespace());
}

function replace(text: string, from: string, to: string, limit = -1n): string {
  let seen = 0;
  return text.replaceAll(from, () => (limit < 0 || seen++ < limit ? to : from));
}

function charAt(text: string, index: bigint): string {
  const character = [...text, ''][Number(index)];
  if (character !== undefined) return character;
  throw new EvaluationError({ code: 'index_out_of_range', message: `charAt(${index}) is out of range` });
}

function addStrings(environment: Environment): void {
  addNamespace(environment, 'strings', 'Strings')
    .registerFunction('Strings.quote(string): string', (_: unknown, text: string) => JSON.stringify(text))
    .registerFunction('string.replace(string, string): string', replace)
    .registerFunction('string.replace(string, string, int): string', replace)
    .registerFunction('string.charAt(int): string', charAt)
    .registerFunction('string.reverse(): string', (text: string) => [...text].reverse().join(''))
    .registerFunction('string.format(list): string', format);
}

function addEncoders(environment: Environment): void {
  addNamespace(environment, 'base64', 'Base64')
    .registerFunction('Base64.encode(bytes): string', (_: unknown, bytes: Uint8Array) =>
      Buffer.from(bytes).toString('base64'),
    )
    .registerFunction('Base64.decode(string): bytes', (_: unknown, text: string) => Buffer.from(text, 'base64'));
}

/** Equality as CEL defines it, by which `1` and `1.0` are the same. */
function isEqual(environment: Environment, a: unknown, b: unknown): boolean {
  return environment.evaluate('a == b', { a, b }) === true;
}

function addSets(environment: Environment): void {
  const isIn = (list: unknown[]) => (item: unknown) => list.some((other) => isEqual(environment, item, other));
  const tests: Record<string, (a: unknown[], b: unknown[]) => boolean> = {
    contains: (a, b) => b.every(isIn(a)),
    intersects: (a, b) => b.some(isIn(a)),
    equivalent: (a, b) => b.every(isIn(a)) && a.every(isIn(b)),
  };
  addNamespace(environment, 'sets', 'Sets');
  for (const [name, test] of Object.entries(tests))
    environment.registerFunction(`Sets.${name}(list, list): bool`, (_: unknown, a: [], b: []) => test(a, b));
}

function isZeroValue(value: unknown): boolean {
  if (isList(value) || value instanceof Uint8Array) return value.length === 0;
  if (value instanceof Map) return value.size === 0;
  return value?.constructor === Object ? Object.keys(value).length === 0 : !value?.valueOf();
}

function addOptionals(environment: Environment): void {
  const unwrap = (list: Optional[]): unknown[] =>
    list.filter((each) => each.hasValue()).map((each): unknown => each.value());
  environment
    .registerFunction('list.first(): optional<dyn>', (list: unknown[]) => Optional.of(list.at(0)))
    .registerFunction('list.last(): optional<dyn>', (list: unknown[]) => Optional.of(list.at(-1)))
    .registerFunction('list.unwrapOpt(): list', unwrap)
    .registerFunction('OptionalNamespace.unwrap(list): list', (_: unknown, list: Optional[]) => unwrap(list))
    .registerFunction('OptionalNamespace.ofNonZeroValue(dyn): optional<dyn>', (_: unknown, value: unknown) =>
      isZeroValue(value) ? Optional.none() : Optional.of(value),
    )
    .registerOperator('optional<A> == optional<A>', (a: Optional, b: Optional) =>
      isEqual(environment, unwrap([a]), unwrap([b])),
    );
}

function addConversions(environment: Environment): void {
  environment
    .registerFunction(`string(${TIMESTAMP}): string`, timestampText)
    .registerFunction(`string(${DURATION}): string`, String)
    .registerFunction(`int(${TIMESTAMP}): int`, (time: Date) => BigInt(Math.floor(time.getTime() / 1000)))
    .registerFunction('int(uint): int', (number: { value: bigint }) => number.value);
}

export function withExtensions(environment: Environment): Environment {
  for (const add of [addStrings, addEncoders, addSets, addOptionals, addConversions]) add(environment);
  return environment;
}
