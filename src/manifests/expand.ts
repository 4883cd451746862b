import type { Draft } from '../files/read.js';
import { looksLikeSecret } from '../files/secrets.js';
import { parseDocument } from '../files/yaml/parse.js';
import { Annotation } from '../model/annotations.js';
import { UserError } from '../model/errors.js';
import type { Selector } from '../model/identity.js';
import { at, type JsonRecord } from '../model/json.js';
import type { Manifest, ObjectLookup } from '../model/manifest.js';
import type { Redactor } from '../model/redactor.js';
import { countOf } from '../values/count.js';
import type { Evaluator } from '../values/evaluator.js';
import type { mutate } from '../values/mutation.js';
import type { Index, Scope } from '../values/scope.js';
import { holdsTemplate } from '../values/template.js';
import { atField, FieldError, NOTHING_KNOWN, type Filled } from '../values/value.js';
import { finish, finishedPaths, rawAnnotation, type Finished } from './finish.js';
import type { ImageOverrides } from './images.js';
import { errorAt, identify, IDENTITY_PATHS } from './metadata.js';
import type { LoadOptions } from './options.js';
import { SECRET_FIELDS } from './secret.js';

const MUTATION_PATH = ['metadata', 'annotations', Annotation.mutation];
const SUBSTITUTE_PATH = ['metadata', 'annotations', Annotation.substitute];

function unfilled(value: JsonRecord): Filled<JsonRecord> {
  return { value, secretPaths: [], unknownPaths: [] };
}

function isCounted({ value }: Draft): boolean {
  return rawAnnotation(value, Annotation.count) !== undefined;
}

function checkSubstitute(draft: Draft): void {
  const flag = at(draft.value, ...SUBSTITUTE_PATH) ?? 'true';
  if (flag !== 'true' && flag !== 'false')
    throw new FieldError(`${Annotation.substitute} must be "true" or "false", in quotes.`, SUBSTITUTE_PATH);
  if (flag === 'false' && isCounted(draft)) {
    throw new FieldError(
      `${Annotation.count} needs count.index in the name, so ${Annotation.substitute} cannot be "false".`,
      SUBSTITUTE_PATH,
    );
  }
}

function manifestsOf(results: Finished[]): Manifest[] {
  const [error] = results.flatMap(({ errors }) => errors);
  if (error) throw new UserError(error.message, error.source);
  return results.flatMap(({ manifests }) => manifests);
}

/** Turns drafts into manifests: evaluates their expressions and mutations, as far as the cluster is known. */
export class Expander {
  private constructor(
    private readonly templates: Set<Draft>,
    readonly evaluator: Evaluator | undefined,
    private readonly mutator: typeof mutate | undefined,
    private readonly images: ImageOverrides,
    private readonly redactor: Redactor,
  ) {}

  /** Loads CEL and JSONPath only if something needs them. */
  static async for(drafts: Draft[], images: ImageOverrides, { settings, redactor }: LoadOptions): Promise<Expander> {
    const enabled = Boolean(settings.vars ?? settings.secretVars ?? settings.locals);
    const templates = drafts.filter(
      (draft) =>
        at(draft.value, ...SUBSTITUTE_PATH) !== 'false' &&
        (isCounted(draft) || (enabled && holdsTemplate(draft.value))),
    );
    const secretData = templates
      .filter(({ value }) => looksLikeSecret(value))
      .map(({ value }) => SECRET_FIELDS.map((field) => value[field]));
    const values =
      templates.length > 0 || settings.locals || settings.outputs ? await import('../values/evaluator.js') : undefined;
    const mutation = drafts.some(({ value }) => at(value, ...MUTATION_PATH))
      ? await import('../values/mutation.js')
      : undefined;
    return new Expander(
      new Set(templates),
      values && new values.Evaluator(settings, secretData, redactor),
      mutation?.mutate,
      images,
      redactor,
    );
  }

  /** One result for each instance of the draft. */
  expand(draft: Draft, lookup: ObjectLookup = NOTHING_KNOWN): Finished[] {
    try {
      checkSubstitute(draft);
      const scope = this.scopeFor(draft, lookup);
      const { body, indexes } = scope
        ? countOf(draft.value, scope, new Map())
        : { body: draft.value, indexes: [undefined] };
      return indexes.map((index) => this.instance(draft, body, index, lookup));
    } catch (error) {
      return [this.failure(draft, error)];
    }
  }

  private scopeFor(draft: Draft, lookup: ObjectLookup): Scope | undefined {
    return this.templates.has(draft) ? this.evaluator?.scopeFor(lookup) : undefined;
  }

  private instance(draft: Draft, body: JsonRecord, index: Index, lookup: ObjectLookup): Finished {
    const found = new Map<string, Selector>();
    const filled = this.mutated(
      this.scopeFor(draft, lookup)?.fill(body, found, index) ?? unfilled(body),
      lookup,
      found,
    );
    const { manifests, errors } = finish(draft, filled, this.images, this.redactor);
    const countUnknown = index === '*';
    const [manifest] = manifests;
    if (manifest && filled.unknownPaths.length > 0) {
      const sources = [...found.values()];
      const resolve = (known: ObjectLookup): Manifest[] => {
        const missing = sources.find((source) => !known(source));
        if (missing)
          throw new UserError(
            `A value comes from ${missing.kind}/${missing.name}, which does not exist.`,
            draft.source,
          );
        return manifestsOf(countUnknown ? this.expand(draft, known) : [this.resolved(draft, body, index, known)]);
      };
      manifest.pending = { sources, paths: finishedPaths(manifest.object, filled.unknownPaths), countUnknown, resolve };
    }
    // A name with `*` identifies no real instance. The errors drop their identity, which stops pruning.
    return {
      manifests,
      errors: countUnknown ? errors.map(({ message, source }) => ({ message, source })) : errors,
    };
  }

  private resolved(draft: Draft, body: JsonRecord, index: Index, lookup: ObjectLookup): Finished {
    try {
      return this.instance(draft, body, index, lookup);
    } catch (error) {
      return this.failure(draft, error);
    }
  }

  private failure(draft: Draft, error: unknown): Finished {
    if (!(error instanceof FieldError)) throw error;
    const hasFixedName = !isCounted(draft) && !IDENTITY_PATHS.some((path) => holdsTemplate(at(draft.value, ...path)));
    return { manifests: [], errors: [errorAt(draft, error, hasFixedName ? identify(draft.value, []) : undefined)] };
  }

  private mutated(
    instance: Filled<JsonRecord>,
    lookup: ObjectLookup,
    sources: Map<string, Selector>,
  ): Filled<JsonRecord> {
    const text = at(instance.value, ...MUTATION_PATH);
    const { mutator } = this;
    if (!mutator || typeof text !== 'string' || text.trim() === '') return instance;
    return atField(MUTATION_PATH, () =>
      mutator(instance, parseDocument({ text, line: 1 }, '').value, lookup, sources, this.redactor),
    );
  }
}
