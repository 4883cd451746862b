// A value belongs to the field that holds it, and not to the call that made it: a loop that gains an item, or a chart
// that is rearranged, moves the calls. So each value is looked for where its field had one before.
import { groupBy, memoized } from '../../model/collections.js';
import { isRecord, toJson } from '../../model/json.js';
import type { AnsweredCall, Output } from '../output.js';
import { isUnknown, UNKNOWN_PART, type Certificate } from './certificates.js';
import { isSame } from './fields.js';
import { matchesOf, type Candidate } from './match.js';
import { indexesOf, layersOf, partOf, partsOf, type Occurrence, type Part } from './occurrences.js';
import { issuerOf, type KnownValue, type Replay } from './replay.js';
import { mayHaveHeldValues, type Stored } from './stored.js';

/** By the ID of each call, the text that each part of its value had. */
type Found = Map<string, Map<Part, string>>;

interface Correction {
  call: AnsweredCall;
  known: KnownValue;
}

function certificateOf({ id }: AnsweredCall, parts?: Map<Part, string>): Certificate {
  const pem = (part: Part): string => (parts?.has(part) ? `${parts.get(part)}\n` : `${UNKNOWN_PART}.${id}.${part}`);
  return { Cert: pem('Cert'), Key: pem('Key') };
}

function patternOf({ call, part }: Occurrence): string {
  return call.generator.pattern?.(partOf(call.value, part)) ?? '';
}

/** Corrects the values of a `Replay` from what the fields held before. */
export class Recovery {
  /** Each call is corrected once, so that a value which has been renewed does not come back. */
  private readonly corrected = new Set<string>();
  /** By the text of the value, or of its certificate. */
  private readonly storedValues: Map<string | undefined, KnownValue>;

  constructor(
    private readonly replay: Replay,
    private readonly stored: Stored | undefined,
  ) {
    this.storedValues = new Map(Object.values(stored?.values ?? {}).map((one) => [partsOf(one.value)[0]?.[1], one]));
  }

  /** Gives whether the chart must be rendered again. `live` is by the ID of each field. */
  correct(output: Output, occurrences: Occurrence[], live: ReadonlyMap<string, unknown>): boolean {
    const found = this.find(occurrences, live);
    const shown = new Set(occurrences.map(({ call }) => call));
    const calls = output.calls.filter(({ id }) => !this.corrected.has(id));
    const corrections = calls.flatMap((call) => this.correctionOf(call, found.get(call.id)) ?? []);
    corrections.push(...this.unknownIssuers(calls, shown, corrections));
    // A value that does not serve its call may do so once the others are in place, as a certificate with its CA.
    const isUseful = corrections.some(({ call, known }) => this.replay.serves(known, call));
    for (const { call, known } of corrections) {
      this.corrected.add(call.id);
      this.replay.set(call.id, (isUseful ? undefined : this.replay.get(call.id)) ?? known);
    }
    const dropped = [
      ...this.displaced(calls, occurrences, found),
      ...(isUseful ? [] : this.incomplete(output, occurrences)),
    ];
    for (const { id } of dropped) {
      this.corrected.add(id);
      this.replay.renew(id);
    }
    return isUseful || dropped.length > 0;
  }

  /** Each source overrides the last. A Secret wins over other fields, which hold copies, and an edit over what is stored. */
  private find(occurrences: Occurrence[], live: ReadonlyMap<string, unknown>): Found {
    const groups = [...groupBy(occurrences, ({ field, layer }) => `${layer} ${field.id}`).values()];
    const sources = groups.flatMap((group) => this.earlierValuesOf(group, live).map((one) => ({ ...one, group })));
    const rankOf = ({ group, isStored }: (typeof sources)[number]): number =>
      2 * +(group[0].field.role === 'secret') + +!isStored;
    const found: Found = new Map();
    for (const { group, value, isStored } of sources.sort((a, b) => rankOf(a) - rankOf(b))) {
      const [text = '', before = ''] = [group[0].field.value, value].map((one) => layersOf(one)[group[0].layer]);
      const candidates = memoized((pattern: string) => this.candidatesIn(before, pattern, isStored));
      for (const { occurrence, text: was } of matchesOf(group, text, before, (one) => candidates(patternOf(one)))) {
        // A template takes only text. It may show a value in another letter case.
        if (was === '' || was.includes('\uFFFD')) continue;
        const { call, part, start, end, field } = occurrence;
        // Where the last deploy generated nothing, only the form tells a value of an earlier deploy from other text.
        if (!mayHaveHeldValues(field, this.stored) && !new RegExp(`^(?:${patternOf(occurrence)})$`).test(was)) continue;
        const parts = found.get(call.id) ?? new Map<Part, string>();
        found.set(call.id, parts.set(part, was === text.slice(start, end) ? partOf(call.value, part) : was));
      }
    }
    return found;
  }

  /** Outside a Secret an edit is drift. An operator may rotate a CA there, together with the certificate in its Secret. */
  private earlierValuesOf(
    [{ field, call }]: [Occurrence, ...Occurrence[]],
    live: ReadonlyMap<string, unknown>,
  ): { value: unknown; isStored: boolean }[] {
    const [stored, value] = [this.stored?.fields[field.id], live.get(field.id)];
    const mayBeEdited = !stored || field.role === 'secret' || isRecord(call.value);
    const isEdited = mayBeEdited && value !== undefined && !isSame(value, stored?.value);
    return [
      ...(stored ? [{ value: stored.value, isStored: true }] : []),
      ...(isEdited ? [{ value, isStored: false }] : []),
    ];
  }

  /** In text that kapply has stored, the generated values are known, whatever their length. In other text only their form is. */
  private candidatesIn(text: string, pattern: string, isStored: boolean): Candidate[] {
    if (!isStored)
      return [...text.matchAll(new RegExp(`(?=(${pattern}))`, 'g'))].map(({ index, 1: one = '' }) => ({
        start: index,
        text: one,
      }));
    const form = new RegExp(`^(?:${pattern.replace(/\{\d+\}$/, '+')})$`);
    return [...this.storedValues.values()]
      .flatMap(({ value }) => partsOf(value))
      .filter(([, one]) => form.test(one))
      .flatMap(([, one]) =>
        indexesOf(text.toLowerCase(), one.toLowerCase()).map((start) => ({
          start,
          text: text.slice(start, start + one.length),
        })),
      );
  }

  private correctionOf(call: AnsweredCall, parts: Map<Part, string> | undefined): Correction | undefined {
    const hasParts = ({ value }: KnownValue): boolean =>
      typeof value === typeof call.value && partsOf(value).every(([part, text]) => (parts?.get(part) ?? text) === text);
    if (!parts || hasParts({ value: call.value })) return undefined;
    const text = parts.get('value') ?? '';
    // The stored one also has its arguments, and the parts that no field shows.
    const stored = this.storedValues.get(parts.get('Cert') ?? text);
    if (stored && hasParts(stored)) return { call, known: stored };
    if (isRecord(call.value)) return { call, known: { value: certificateOf(call, parts) } };
    const value =
      typeof call.value === 'number' ? Number(text) : text + (toJson(call.value).endsWith('\\n"') ? '\n' : '');
    return { call, known: { value } };
  }

  /** The CA of a recovered certificate is not to be had if no field shows it. */
  private unknownIssuers(calls: AnsweredCall[], shown: Set<AnsweredCall>, corrections: Correction[]): Correction[] {
    const issuers = new Set(corrections.map(({ call }) => toJson(issuerOf(call))));
    return calls
      .filter((call) => this.replay.fresh.has(call.id) && !shown.has(call) && issuers.has(toJson(call.value)))
      .map((call) => ({ call, known: { value: certificateOf(call) } }));
  }

  /**
   * Calls that would fill a new field with the stored value of another, as for a user who is added to a list. A value
   * that is the only one of its site, or is under the same key while no other is found again, has only been renamed.
   */
  private displaced(calls: AnsweredCall[], occurrences: Occurrence[], found: Found): AnsweredCall[] {
    const bySite = groupBy(occurrences, ({ call }) => call.site);
    const keys = new Set(Object.values(this.stored?.fields ?? {}).map(({ steps }) => toJson(steps)));
    const isDisplaced = (call: AnsweredCall): boolean => {
      const ofSite = bySite.get(call.site) ?? [];
      const own = ofSite.filter((one) => one.call === call);
      const hasNewKey = own.length < ofSite.length && !own.some(({ field }) => keys.has(toJson(field.steps)));
      return own.length > 0 && (hasNewKey || ofSite.some((one) => found.has(one.call.id)));
    };
    return calls.filter(
      (call) => !found.has(call.id) && isSame(call.value, this.stored?.values[call.id]?.value) && isDisplaced(call),
    );
  }

  /** Certificates whose unknown part is needed after all: for a field, or to sign another. */
  private incomplete({ calls }: Output, occurrences: Occurrence[]): AnsweredCall[] {
    const issuers = new Set(
      calls.filter((call) => this.replay.lacksIssuerKey(call)).map((call) => toJson(issuerOf(call))),
    );
    return [
      ...calls.filter(({ value }) => issuers.has(toJson(value))),
      ...occurrences.filter(({ call, part }) => isUnknown(partOf(call.value, part))).map(({ call }) => call),
    ];
  }
}
