// Both entry points share one bundle.
export { cli } from './cli.js';
export { action } from './main.js';
