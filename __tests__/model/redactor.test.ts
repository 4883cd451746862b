import { serialize } from 'node:v8';
import { expect, test } from '@jest/globals';
import { Redactor } from '../../src/model/redactor.js';

test('names stay readable, and disclosing them on each pass of reconcile stores nothing more', () => {
  const redactor = new Redactor();
  const objects = [{ namespace: 'payments', name: 'ledger-database' }];
  for (const secret of ['payments', 'database', 'hunter22']) redactor.add(secret);
  redactor.disclose(objects);
  const size = serialize(redactor).length;
  redactor.disclose(objects);
  expect(serialize(redactor)).toHaveLength(size);
  expect(redactor.clean('payments/ledger-database: hunter22')).toBe('payments/ledger-database: ***');
});
