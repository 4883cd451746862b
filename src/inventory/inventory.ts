import type { Address } from '../cluster/api.js';
import type { Runner } from '../model/host.js';
import type { ObjectId } from '../model/identity.js';
import { digestOf } from '../model/json.js';
import type { RunRecord } from '../model/run-record.js';

/** The last `apply` that got as far as writing. */
export interface LastDeploy extends Runner {
  /** Its `manifests` entries. */
  manifests: string[];
  /** Of its objects, without their secrets. Absent until it has succeeded. */
  digest?: string;
  /** Its chart was rendered as an install, and must be again to give the same objects. */
  wasInstall?: boolean;
}

export interface History {
  lastRun?: RunRecord;
  lastDeploy?: LastDeploy;
  /** The last deploy by a workflow. It outlives one from a laptop, which has no run ID to compare with. */
  lastWorkflow?: Runner;
  /** True until a first deploy succeeds: a chart's hooks tell install from upgrade by it. */
  installing?: boolean;
}

export interface Inventory {
  readonly address: Address;
  /** What the owner annotation of each object holds. */
  readonly id: string;
  readonly exists: boolean;
  readonly terminating: boolean;
  readonly hasFinalizer: boolean;
  /** The text of the annotation that overrides `period`. */
  readonly reconcilePeriod?: string;
  /** By `keyOf`. */
  readonly entries: Map<string, ObjectId>;
  /** Jobs and hooks that ran to success, by `keyOf`, each with the digest of the manifest that ran. */
  readonly completed: Map<string, string>;
  history: History;
}

function shortened(text: string, limit: number): string {
  return text.length <= limit ? text : `${text.slice(0, limit - 16)}${digestOf(text).slice(0, 16)}`;
}

/** The label on an inventory's objects. It is also the ID of an inventory that is given no other. */
export function labelOf({ namespace, name }: Address): string {
  return shortened(`${namespace}_${name}`, 63);
}

/** Where a ConfigMap that serves the inventory lives: its lock, or a further part. */
export function companionOf({ namespace, name }: Address, role: string): Address {
  const suffix = `.kapply-${role}`;
  return { namespace, name: shortened(name, 253 - suffix.length) + suffix };
}

export function describeInventory({ namespace, name }: Address): string {
  return `inventory ${namespace}/${name}`;
}
