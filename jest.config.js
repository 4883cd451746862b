import { availableParallelism } from 'node:os';

// `npm test` is the main tier. The others need a corpus, a cluster with a real node, or act, and have their own scripts.
const EXTRA_TIERS = ['corpus', 'node', 'workflows'];
const tier = process.env.KAPPLY_TIER;

export default {
  roots: [tier ? `__tests__/${tier}` : '__tests__'],
  testMatch: ['**/*.test.ts'],
  testPathIgnorePatterns: tier ? [] : EXTRA_TIERS.map((name) => `<rootDir>/__tests__/${name}/`),
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['ts-jest', { useESM: true }] },
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  testRunner: './__tests__/support/runner.cjs',
  globalSetup: './__tests__/support/global-setup.js',
  globalTeardown: './__tests__/support/global-teardown.js',
  // Most tests wait on the bed, so even a small machine gains from a few workers.
  maxWorkers: Math.max(3, availableParallelism() - 1),
  // Only a bound on a test that hangs: a busy machine must not fail one.
  testTimeout: 120_000,
};
