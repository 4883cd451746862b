import { idOf, matches } from '../../src/model/object.js';
import { base64 } from '../manifests/support.js';

export const thing = (spec: unknown, metadata: object = {}) => ({
  apiVersion: 'v1',
  kind: 'Thing',
  metadata: { name: 'a', ...metadata },
  spec,
});

export const WEB = {
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name: 'web', namespace: 'prod', labels: { 'a.b/c': 'x', constructor: 'y' } },
  spec: {
    clusterIP: '10.0.0.7',
    ports: [
      { name: 'http', port: 80 },
      { name: 'admin', port: 2 },
    ],
  },
};

export const LOGIN = {
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'login', namespace: 'prod' },
  data: { password: base64('hunter22') },
};

export const clusterOf =
  (...objects) =>
  (selector) =>
    objects.find((object) => matches(selector, idOf(object)));
