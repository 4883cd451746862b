// A status that says both what runs and what should run, as in `currentVersion` and `targetVersion`.
import { textAt } from '../../model/json.js';
import { progressing, type Health } from '../health.js';
import type { Part } from './parts.js';

const CURRENT = /^current(Version|Image|State)$/;
const FULL_VERSION = /^v?\d+\.\d+\.\d+$/;

function targetOf({ status, spec }: Part, subject: string): string | undefined {
  // A spec may also name a channel or a range, which the controller resolves.
  const inSpec = subject === 'Version' ? textAt(spec, 'version')?.match(FULL_VERSION)?.[0] : undefined;
  return textAt(status, `desired${subject}`) || textAt(status, `target${subject}`) || inSpec;
}

/** `8.0` and `v8.0.32` are the same target, written with less or more detail. */
function agree(a: string, b: string): boolean {
  const plain = (text: string): string =>
    `.${text
      .toLowerCase()
      .replace(/^v(?=\d)/, '')
      .replace(/\W+/g, '.')}.`;
  return plain(a).includes(plain(b)) || plain(b).includes(plain(a));
}

export function targetSignals(part: Part): Health[] {
  return Object.entries(part.status).flatMap(([field, current]) => {
    const [, subject] = CURRENT.exec(field) ?? [];
    const target = subject && targetOf(part, subject);
    if (typeof current !== 'string' || !current || !target || agree(current, target)) return [];
    return progressing(`Its ${field} is ${current}, and not yet ${target}.`);
  });
}
