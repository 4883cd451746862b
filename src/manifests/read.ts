import { setImmediate as nextTurn } from 'node:timers/promises';
import { UserError } from '../model/errors.js';
import { at, isList, isRecord, textAt, type JsonRecord, type Path } from '../model/json.js';
import type { Source } from '../model/manifest.js';
import type { Redactor } from '../model/redactor.js';
import type { Reading } from './draft.js';
import { Limit, tooMany } from './limits.js';
import { learnSecret, learnUnparsedSecret } from './secret.js';
import { DUPLICATE_KEY, parseDocument, type Document } from './yaml/parse.js';
import { splitDocuments, type Piece } from './yaml/split.js';

/** Milliseconds of parsing after which the connection to the cluster gets a turn. */
const TIME_SLICE = 4;

/** The items of a `List` or a typed list. A custom kind may end in "List" too, but has a name and no `items`. */
function itemsOf(value: JsonRecord): unknown[] | undefined {
  if (!textAt(value, 'kind')?.endsWith('List')) return undefined;
  return isList(value.items) ? value.items : value.items === null && !at(value, 'metadata', 'name') ? [] : undefined;
}

/** Turns text into drafts, and what cannot be read into findings. */
export class Reader {
  private sliceStart = performance.now();

  constructor(
    private readonly redactor: Redactor,
    private readonly signal: AbortSignal,
  ) {}

  /** `load` may fail with a `UserError`. With `onDuplicateKey`, the last of two equal keys counts. */
  async read(file: string, load: () => string | Promise<string>, onDuplicateKey?: () => void): Promise<Reading> {
    const reading: Reading = { drafts: [], findings: [] };
    const total = { documents: 0, values: 0, characters: 0 };
    try {
      for (const piece of splitDocuments(await load())) {
        if (performance.now() - this.sliceStart > TIME_SLICE) await this.pause();
        const document = this.parse(piece, file, reading, onDuplicateKey);
        total.values += document?.size.values ?? 0;
        total.characters += document?.size.characters ?? 0;
        if (total.documents++ > Limit.documentsInFile)
          throw new UserError(tooMany('file', Limit.documentsInFile, 'documents'));
        if (total.values > Limit.valuesInFile) throw new UserError(tooMany('file', Limit.valuesInFile, 'values'));
        if (total.characters > Limit.fileBytes)
          throw new UserError(tooMany('file', Limit.fileBytes, 'characters, counting what aliases repeat'));
        if (document) this.collect(document.value, [], document, file, reading);
      }
      return reading;
    } catch (error) {
      this.signal.throwIfAborted();
      if (!(error instanceof UserError)) throw error;
      return { drafts: [], findings: [{ message: error.message, source: { file, line: 1 } }] };
    }
  }

  private async pause(): Promise<void> {
    await nextTurn();
    this.signal.throwIfAborted();
    this.sliceStart = performance.now();
  }

  private parse(
    piece: Piece,
    file: string,
    reading: Reading,
    onDuplicateKey?: () => void,
    lastKeyWins = false,
  ): Document | undefined {
    try {
      return parseDocument(piece, file, lastKeyWins);
    } catch (error) {
      if (!(error instanceof UserError) || !error.source) throw error;
      if (onDuplicateKey && error.message === DUPLICATE_KEY) {
        onDuplicateKey();
        return this.parse(piece, file, reading, undefined, true);
      }
      learnUnparsedSecret(this.redactor, piece.text);
      reading.findings.push({ message: error.message, source: error.source });
      return undefined;
    }
  }

  private collect(value: unknown, path: Path, document: Document, file: string, reading: Reading): void {
    if (value === null || value === undefined) return;
    const source: Source = { file, line: document.lineOf(path) };
    if (!isRecord(value)) {
      if (isList(value)) for (const item of value) if (isRecord(item)) learnSecret(this.redactor, item);
      const advice = isList(value) ? ' Put --- between objects, or put them in the items of a List.' : '';
      reading.findings.push({
        message: `Expected a Kubernetes object, with apiVersion, kind and metadata.${advice}`,
        source,
      });
      return;
    }
    const items = itemsOf(value);
    if (!items) {
      learnSecret(this.redactor, value);
      reading.drafts.push({ value, source, lineOf: (field) => document.lineOf([...path, ...field]) });
      return;
    }
    if (reading.drafts.length + reading.findings.length + items.length > Limit.documentsInFile)
      throw new UserError(tooMany('file', Limit.documentsInFile, 'objects'));
    // The server leaves the type out of the items of a typed list.
    const kind = textAt(value, 'kind')?.slice(0, -'List'.length);
    items.forEach((item, index) => {
      const typed = kind && isRecord(item) ? { apiVersion: value.apiVersion, kind, ...item } : item;
      this.collect(typed, [...path, 'items', index], document, file, reading);
    });
  }
}
