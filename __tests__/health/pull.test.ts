import { expect, test } from '@jest/globals';
import { causeOf } from '../../src/health/diagnosis/causes.js';
import type { Evidence } from '../../src/health/diagnosis/evidence.js';
import { progressing } from '../../src/health/health.js';
import { podFailuresOf } from '../../src/health/pod-failure.js';
import { pod } from '../support/objects.js';

const FULL = 'docker.io/library/shop:2';
const UNPACK = `failed to pull and unpack image "${FULL}"`;
const RESOLVE = `${UNPACK}: failed to resolve reference "${FULL}"`;
const ABSENT = `rpc error: code = NotFound desc = ${RESOLVE}: ${FULL}: not found`;
const BACK_OFF = 'Back-off pulling image "shop:2"';
const UNREACHABLE = 'failed to do request: Head "https://registry.example/v2/": dial tcp: i/o timeout';

async function diagnose(reason: string, message: string, events: object[] = []) {
  const status = { phase: 'Pending', containerStatuses: [{ name: 'app', state: { waiting: { reason, message } } }] };
  const object = { ...pod('web', { image: 'shop:2' }), status };
  const evidence = { eventsOf: async () => events } as unknown as Evidence;
  return (await causeOf(evidence, { object, health: progressing(''), podFailures: podFailuresOf([object]) })).message;
}

test.each([
  ['ErrImagePull', ABSENT, ': not found'],
  ['ErrImagePull', `${UNPACK}: failed to resolve image: ${FULL}: not found`, ': not found'],
  ['ErrImagePull', `${RESOLVE}: ${UNREACHABLE}`, `: ${UNREACHABLE}`],
  ['ErrImagePull', 'pull QPS exceeded', ': pull QPS exceeded'],
  ['ImagePullBackOff', `${BACK_OFF}: ErrImagePull: ${ABSENT}`, ': not found'],
  ['ImagePullBackOff', BACK_OFF, ''],
  [
    'ErrImageNeverPull',
    'Container image "shop:2" is not present with pull policy of Never',
    ': it is not present with pull policy of Never',
  ],
  [
    'InvalidImageName',
    `Failed to apply default image tag "shop:2": couldn't parse image name "shop:2": invalid reference format`,
    ': invalid reference format',
  ],
])('a failed pull names the image once: %s, %s', async (reason, message, cause) => {
  expect(await diagnose(reason, message)).toBe(
    `Container app of pod web cannot pull the image shop:2 (${reason})${cause}.`,
  );
});

test("a back-off with no cause takes it from that container's own event", async () => {
  const events = [
    { fieldPath: 'spec.containers{app}', message: `Failed to pull image "shop:2": ${ABSENT}` },
    { fieldPath: 'spec.containers{proxy}', message: 'Failed to pull image "proxy:1": pull QPS exceeded' },
  ];
  expect(await diagnose('ImagePullBackOff', BACK_OFF, events)).toMatch(/shop:2 \(ImagePullBackOff\): not found\.$/);
});
