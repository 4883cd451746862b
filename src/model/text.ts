import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { UserError } from './errors.js';

/** Text as editors save it: UTF-8, or UTF-16 with a byte-order mark. The mark is dropped. */
export function decodeText(bytes: Uint8Array): string {
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new UserError('The file is neither valid UTF-8 nor UTF-16 with a byte-order mark. Save it as UTF-8.');
  }
}
