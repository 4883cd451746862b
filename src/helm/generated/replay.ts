// Answers the calls of a render with the values that are known, and records those that Sprig has to make.
import { digestOf, textAt, toJson } from '../../model/json.js';
import { isInLastThird, isUnknown } from './certificates.js';
import { standInOf, type Call, type Value } from './functions.js';

export interface KnownValue {
  value: Value;
  /** A digest of the arguments that it serves. Absent for one that was recovered, until it has been checked. */
  args?: string;
}

export interface Answers {
  /** Undefined to have Sprig make the value. */
  valueOf: (call: Call) => Value | undefined;
  /** Gives the value to use for the one that Sprig has made. */
  record?: (call: Call, value: Value) => Value;
}

const MOST_VARIANTS = 20;

export function issuerOf({ generator: { issuerArgument = -1 }, args }: Call): unknown {
  return args[issuerArgument];
}

/** A CA counts by its certificate, as its key may be unknown. */
function argumentsDigestOf(call: Call): string {
  return digestOf(call.args.map((one) => (one === issuerOf(call) ? textAt(one, 'Cert') : one)));
}

/** The fields that hold a value are those that differ with its stand-in, so a short one must not equal that. */
function unlikeStandIn(call: Call, value: Value): Value {
  const isAlike = (one: Value): boolean => toJson(one).toLowerCase() === toJson(standInOf(call)).toLowerCase();
  for (let variant = 1; isAlike(value) && variant < MOST_VARIANTS; variant++) {
    const other = standInOf(call, variant);
    if (!isAlike(other)) return other;
  }
  return value;
}

export function standIns(variant = 0): Answers {
  return { valueOf: (call) => standInOf(call, variant) };
}

/** The values of one release, by the ID of each call. */
export class Replay implements Answers {
  /** Calls that had no value before this run. */
  readonly fresh = new Set<string>();
  private readonly renewed = new Set<string>();
  private readonly values: Map<string, KnownValue>;

  constructor(
    known: Iterable<[string, KnownValue]>,
    /** A certificate is renewed if it is old at this time. */
    private readonly now: number | undefined,
  ) {
    this.values = new Map(known);
  }

  /** Another, which has yet to make these calls' values. */
  without(calls: readonly Call[]): Replay {
    const other = new Replay(this.values, this.now);
    for (const { id } of calls) other.forget(id);
    return other;
  }

  /** The same values, with stand-ins for these calls and for all that is made from them. */
  withStandInsFor(calls: readonly Call[]): Answers {
    const ids = new Set(calls.map(({ id }) => id));
    return { valueOf: (call) => (ids.has(call.id) ? undefined : this.servingValueOf(call)) ?? standInOf(call) };
  }

  get(id: string): KnownValue | undefined {
    return this.values.get(id);
  }

  set(id: string, known: KnownValue): void {
    this.values.set(id, { ...known });
    this.fresh.delete(id);
  }

  /** Has the call make a new value, on purpose. */
  renew(id: string): void {
    this.forget(id);
    this.renewed.add(id);
  }

  forget(id: string): void {
    this.values.delete(id);
  }

  serves(known: KnownValue, call: Call): boolean {
    const { dependsOnArguments, couldGive } = call.generator;
    const isRight =
      dependsOnArguments && known.args ? known.args === argumentsDigestOf(call) : couldGive?.(known.value, call.args);
    return isRight !== false && !(this.now && typeof known.value === 'object' && isInLastThird(known.value, this.now));
  }

  /** Whether the call needs a signature of a CA whose key is unknown. It gets a stand-in until that CA is renewed. */
  lacksIssuerKey(call: Call): boolean {
    return isUnknown(textAt(issuerOf(call), 'Key')) && this.servingValueOf(call) === undefined;
  }

  valueOf(call: Call): Value | undefined {
    const value = this.servingValueOf(call);
    if (value === undefined) return this.lacksIssuerKey(call) ? standInOf(call) : undefined;
    this.remember(call, value);
    return value;
  }

  record(call: Call, made: Value): Value {
    if (!this.values.has(call.id) && !this.renewed.has(call.id)) this.fresh.add(call.id);
    const value = unlikeStandIn(call, made);
    this.remember(call, value);
    return value;
  }

  private remember(call: Call, value: Value): void {
    this.values.set(call.id, { value, ...(call.generator.dependsOnArguments && { args: argumentsDigestOf(call) }) });
  }

  private servingValueOf(call: Call): Value | undefined {
    const known = this.values.get(call.id);
    return known && this.serves(known, call) ? known.value : undefined;
  }
}
