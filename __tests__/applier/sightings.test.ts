import { afterEach, expect, jest, test } from '@jest/globals';
import { Sightings } from '../../src/applier/sightings.js';

afterEach(() => jest.restoreAllMocks());

test.each([
  ['seen a moment ago is not', { seenAt: 9500 }, 0, false],
  ['seen over a second ago is', { seenAt: 8900 }, 0, true],
  ['seen before a wait ended is', { seenAt: 9500 }, 9600, true],
  ['seen as its own wait ended is not', { seenAt: 9600 }, 9600, false],
  ['edited while it was awaited is', { seenAt: 10_000, seenVersion: 'a/2' }, 0, true],
])('an object that was %s read again', (_, sighting, waitedUntil, isStale) => {
  jest.spyOn(performance, 'now').mockReturnValue(10_000);
  const sightings = Object.assign(new Sightings(), { waitedUntil });
  sightings.add({ apply: { key: 'one' } as never, checkedVersion: 'a/1', seenVersion: 'a/1', ...sighting });
  expect(sightings.stale().length > 0).toBe(isStale);
});
