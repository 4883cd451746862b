import { expect, test } from '@jest/globals';
import { Mask } from '../../src/ssa/mask.js';
import { addedValuesOf } from '../../src/ssa/mutations.js';

test("what admission adds to a Job's template counts, though that has no metadata of its own", () => {
  const job = (metadata?: object) => ({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name: 'migrate' },
    spec: { template: { metadata, spec: { containers: [{ name: 'app', image: 'app:1' }] } } },
  });
  const labels = { 'job-name': 'migrate', 'batch.kubernetes.io/controller-uid': '1', team: 'shop' };
  const added = addedValuesOf(job(), job({ labels, annotations: { inject: 'true' } }), Mask.of(job(), []));
  expect(added.map(({ path }) => path)).toEqual([
    'spec.template.metadata.annotations.inject',
    'spec.template.metadata.labels.team',
  ]);
});
