// What one run of Helm is asked for, and what it gives.
import type { Draft } from '../files/read.js';
import type { ValidationError } from '../model/manifest.js';
import type { ObjectId } from '../model/object.js';
import type { Call, Value } from './generated/functions.js';
import type { Answers } from './generated/replay.js';

export interface RenderOptions {
  revision: number;
  isUpgrade: boolean;
  answers: Answers;
  /** The keys of objects that `lookup` does not find, though they exist. */
  hidden?: readonly string[];
}

export interface RenderedObject extends Draft {
  /** With the release's namespace, if it names none. */
  id: ObjectId;
}

export type AnsweredCall = Call & { value: Value };

export interface Output {
  /** By the template and the place in its output, which pairs the objects of two renders even if their names differ. */
  objects: Map<string, RenderedObject>;
  errors: ValidationError[];
  calls: AnsweredCall[];
  /** By the key of each object that the chart has looked up, whether it was found. */
  lookups: Map<string, boolean>;
}
