import { expect, test } from '@jest/globals';
import { troubleOf } from '../../src/health/pod-trouble.js';
import { pod } from '../support/objects.js';

const resources = { limits: { memory: '24Mi' } };

test.each([
  ['a memory limit', { resources }, 'was killed (exit code 137), most likely as it ran out of memory (limit 24Mi)'],
  ['no limit', {}, 'exited with code 137'],
  ['a probe that can kill it', { resources, livenessProbe: { exec: { command: ['false'] } } }, 'exited with code 137'],
])('a container with %s that is killed for no stated reason', (_, container, words) => {
  const killed = { name: 'app', state: { terminated: { exitCode: 137, reason: 'Error' } } };
  const status = { phase: 'Running', containerStatuses: [killed] };
  expect(troubleOf({ ...pod('api', { container }), status })?.what).toBe(words);
});
