import { readFileSync } from 'node:fs';
import { testPodStates } from '../support/pod-states.js';

testPodStates(readFileSync(process.env.KUBECONFIG!, 'utf8'));
