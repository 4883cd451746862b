// Everything for a test that uses the bed. A test that needs no cluster imports the other files, and none starts.
export { eventually } from '../../testbed/eventually.js';
export * from './bed.js';
export * from './objects.js';
export * from './run.js';
export * from './workspace.js';
