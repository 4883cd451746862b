import type { ApiError } from '../kube/errors.js';
import type { Resource } from '../kube/resources.js';
import type { ObjectId, Selector } from '../model/identity.js';
import type { Path } from '../model/json.js';
import type { Manifest, Source } from '../model/manifest.js';
import type { KubeObject } from '../model/object.js';
import type { Action, Check, FieldChange } from '../model/report.js';
import type { Fields } from '../ssa/field-set.js';
import type { FieldPath } from '../ssa/mask.js';
import type { Directives } from './declaring/directives.js';

export interface Identified {
  id: ObjectId;
  key: string;
}

/** A manifest that has found its place in the cluster. */
export interface Declared extends Identified {
  manifest: Manifest;
  /** With its namespace, and without nulls that mean nothing. */
  object: KubeObject;
  resource: Resource;
  /** The version to read it in. Absent, or another than `resource`, while its CRD is yet to be applied. */
  servedAs: Resource | undefined;
  /** The key of its CRD, when that is in the manifests. */
  definedBy?: string;
  directives: Directives;
  /** The objects that its expressions read. */
  valueSources: Selector[];
  secretFields: FieldPath[];
  /** Invented fields that take their new value this time. */
  renewed?: Path[];
  /** Covers secret values too, so it is stored on the object alone. */
  digest: string;
}

/** What a run does with one object. */
export interface Change extends Identified {
  action: Action;
  status: 'planned' | 'invalid' | 'skipped';
  message: string;
  diff: FieldChange[];
  source?: Source;
  live?: KubeObject;
  check?: Check;
  adopted?: boolean;
  drifted?: boolean;
  /** A digest of what the change does, the same for an estimate as for a dry run. */
  substance?: string;
}

/** What the server's dry run showed to be needed on top of the manifest. */
export interface Amendments {
  /** Nulls that the kind's schema refuses. */
  nulls?: Path[];
  /** Fields that nobody declared and that rule the change out, such as the defaults of another strategy. */
  blockers?: Fields;
}

/** The change to a declared object. */
export interface Apply extends Change {
  declared: Declared;
  /** What is sent: the manifest with kapply's marks, less what is left to others. */
  body: KubeObject;
  /** What is sent when the object is deleted first, so that no other manager holds a value for it. */
  wholeBody: KubeObject;
  /** Fields to make ours before the apply. */
  handover?: Fields;
  /** The outcome, when the handover removes fields: a dry run of the apply alone would keep them. */
  outcome?: KubeObject;
  amendments: Amendments;
  /** True for every change, and for an unchanged object whose marks or managed fields are out of date. */
  needsWrite: boolean;
  /** The server's objection, until it is judged to be a fault or a reason to defer. */
  refusal?: ApiError;
  /** The key of the change that must be in effect before this one can be checked. */
  awaits?: string;
  /** True when there is nothing to look at: a hook that is not due, or a finished Job that is gone. */
  dormant?: boolean;
  /** Pods of a StatefulSet that its controller would never replace. */
  evictions?: Removal[];
}

/** The change to an object that is not declared. */
export interface Removal extends Change {
  resource?: Resource;
  /** For one that is kept: whether it stays in the inventory, is just dropped from it, or also loses kapply's marks. */
  release?: 'stay' | 'drop' | 'unmark';
  /** It is kept only because `allow-delete` does not select it. */
  guarded?: boolean;
  /** A webhook that is down and blocks the applies, so it goes before them. */
  first?: boolean;
  /** A `DeletionRank`, for one that must go sooner than its kind usually does. */
  earlyRank?: number;
  /** A Namespace from `create-namespace`. */
  uncounted?: boolean;
}

export function invalid<T extends Change>(change: T, message: string, source = change.source): T {
  return { ...change, status: 'invalid', message, source };
}

export function skipped<T extends Change>(change: T, message: string): T {
  return { ...change, status: 'skipped', message };
}

export function isPlanned({ status }: Change): boolean {
  return status === 'planned';
}

export function isHook(change: Change | Apply): boolean {
  return 'declared' in change && change.declared.directives.hook !== undefined;
}
