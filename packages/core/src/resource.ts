import type { Duration } from "./duration.js";
import type { LongshoreEvent } from "./event.js";
import type { ExtensionPoint } from "./extension-point.js";
import type { StandardSchema } from "./standard-schema.js";

/** What the engine hands to a `check` function. */
export interface CheckContext {
  /**
   * In a preview: whether an earlier change would write this local path, or something in or above it. What is there
   * now must not be read. Put `knownAfterApply()` in the place of whatever it would give.
   */
  readonly willWrite?: (path: string) => boolean;
}

/** What the engine hands to each other method of a resource. The members that are optional can be left out in a test. */
export interface ResourceContext extends CheckContext {
  /** The stack's name. */
  readonly stack: string;
  /** The resource's id, with the names of its child scopes. */
  readonly id: string;
  /** Fires on cancellation and on the resource's timeout. */
  readonly signal: AbortSignal;
  /** An earlier call for this resource failed or was killed, and may have done some or all of its work. */
  readonly interrupted: boolean;
  /** Nothing is being changed, so a server that is not up yet is not worth waiting for. */
  readonly preview?: boolean;
  /**
   * The same object in every call of one plugin in one run, and in no other. Key a `WeakMap` with it to keep what
   * earlier dry runs found.
   */
  readonly runKey?: object;
  /** The resource was declared with `adopt`: take over an external resource that exists, and do not refuse it. */
  readonly adopt?: boolean;
  /** It has `protect` or `retainOnDelete`, so nothing else, such as a garbage collector, may be set to delete it. */
  readonly retained?: boolean;
  /** It has `protect`. The engine refuses to delete or replace it, so this matters only for what an update would destroy. */
  readonly protect?: boolean;
  /** In `plan`: the stored output, if the external resource is updated in place. */
  readonly priorOutput?: unknown;
  /**
   * Every other instance that state holds for this plugin, for kinds whose external resources overlap. Do not alter
   * them.
   */
  readonly siblings?: () => readonly Sibling[];
  /** What the unfinished call last gave to `saveCheckpoint`. */
  readonly checkpoint?: unknown;
  /**
   * In `create` and `update`: stores a value durably, such as the parts that were found absent and are about to be
   * made. It is kept until a call for this resource succeeds, or undefined is saved.
   */
  readonly saveCheckpoint?: (value: unknown) => Promise<void>;
  /**
   * In a `find` that finds nothing: the checkpoint that `create` is going to save. It is stored with the intent, so
   * `create` gets it as `checkpoint`, and saving it again costs no write.
   */
  readonly proposeCheckpoint?: (value: unknown) => void;
  /**
   * Makes each `secret()` in a tree known to the rest of the run, for secrets that are in no input or output, such as a
   * generated password. They are then masked, and encrypted if another resource brings them into state.
   */
  readonly addSecrets?: (tree: unknown) => void;
  /** Reports progress. */
  readonly emit: (event: LongshoreEvent) => void;
  /** What the stack's plugins contribute to a point, in the order of the plugins. */
  readonly extensions: <T>(point: ExtensionPoint<T>) => readonly T[];
}

/**
 * Another instance of the same plugin, finished or not. In a preview, also one that an earlier change would make.
 * One that the run drops from state and leaves in place is listed until the run ends.
 */
export interface Sibling {
  readonly kind: string;
  readonly id: string;
  readonly input: unknown;
  readonly output?: unknown;
  readonly checkpoint?: unknown;
  /** This run is deleting it. */
  readonly leaving: boolean;
  /** It existed before the stack and was not adopted, so it stays in place even if it is `leaving`. */
  readonly found?: boolean;
  /** Only in `dryRunDelete`: the program declares it, but it is new and not a target of this run, so state lacks it. */
  readonly untargeted?: boolean;
}

/** What state holds of a resource. */
export interface Prior<Checked, Output> {
  readonly input: Checked;
  readonly output: Output;
}

/** How a declared resource differs from the stored one. */
export interface Diff {
  action: "same" | "update" | "replace";
  /** The property paths that changed. */
  paths?: readonly string[];
  /** For a replacement: delete the old one before the new one is created. */
  deleteFirst?: boolean;
  /** For an update: `update` deletes it and creates it again. The change is listed as a replacement, and `protect` refuses it. */
  recreates?: boolean;
}

/** What a change would do, as far as that can be found out without making it. */
export interface DryRun {
  /** Each part that it would touch, such as an object of a release, a file or a hook. */
  steps?: readonly {
    action: "create" | "update" | "replace" | "delete" | "run";
    subject: string;
    /** Whole values, which the engine masks and turns into line diffs. Wrap in `secret()` what must not show. */
    fields?: readonly { path: string; before?: unknown; after?: unknown }[];
  }[];
  /** What the user should know before agreeing, such as the values that a release loses. */
  warnings?: readonly string[];
  /** What could not be checked, and why. */
  unchecked?: readonly string[];
  /** It rests on a guess at what an earlier change does, so the preview is partial. Say why in `unchecked`. */
  assumed?: boolean;
  /** Stands for what the change depends on besides its input, such as a chart's files. A saved plan pins it, so it must not derive from a secret. */
  digest?: string;
  /**
   * The live values that it would overwrite, found in a way that needs no write permission. A saved plan pins them in
   * the place of `steps` that were `unchecked`. Give them whatever the permissions, since `up` must find the same.
   */
  overwrites?: readonly { subject: string; path: string; before?: unknown }[];
  /** The local files and directories that it would write. */
  writes?: readonly string[];
}

/**
 * One kind of resource that a program can declare. Checked inputs and outputs are stored, so they are JSON
 * values, dates, bigints, byte arrays and secrets. A killed run may repeat any call, so each must be safe to repeat.
 */
export interface Resource<Input, Checked, Output> {
  /** Validates and normalises, with no side effect. A function throws `invalidInput` with all problems at once. */
  check:
    | StandardSchema<Input, Checked>
    | ((input: Input, context?: CheckContext) => Checked | Promise<Checked>);
  /**
   * Names the external resource that `input` stands for, in a way that people can read. Two inputs with one identity
   * are one external resource: a corrected input continues an unfinished creation, and an external resource that
   * another resource has is never deleted. Identities are compared within a kind, and across the stack if they are
   * URLs. With the `output` of a finished creation, it must answer without I/O.
   */
  identity?(input: Checked, context: ResourceContext, output?: Output): string | Promise<string>;
  /**
   * The external resource that `input` names, if it or any part of it exists now, whoever made it. Must write nothing.
   * It is called before a creation, and what it finds then is never deleted, unless it is taken over.
   */
  find?(input: Checked, context: ResourceContext): Promise<Output | undefined>;
  /** Whether `input` takes over what `find` found, so that `delete` is called for it once `create` has succeeded. */
  takesOver?(input: Checked): boolean;
  /**
   * A failure leaves it in doubt, except `STACK_ALREADY_EXISTS`, which says that it made nothing and the external
   * resource is another's.
   */
  create(input: Checked, context: ResourceContext): Promise<Output>;
  /** Must write nothing, since previews call it. Without it, checked inputs are compared. */
  diff?(input: Checked, prior: Prior<Checked, Output>, context: ResourceContext): Diff | Promise<Diff>;
  /** Must leave the external resource where `prior` finds it. Without it, a change is a replacement. */
  update?(input: Checked, prior: Prior<Checked, Output>, context: ResourceContext): Promise<Output>;
  /** Succeeds if the external resource is already gone. */
  delete?(prior: Prior<Checked, Output>, context: ResourceContext): Promise<void>;
  /**
   * Removes what a `create` that failed or was killed may have left, once the program no longer wants it. With `find`,
   * it is called only if nothing was found before that `create`, or if it saved a checkpoint.
   */
  discard?(input: Checked, context: ResourceContext): Promise<void>;
  /** The live external resource, or undefined if it is gone. An answer that differs from the stored output is drift. */
  read?(prior: Prior<Checked, Output>, context: ResourceContext): Promise<Output | undefined>;
  /**
   * Tries a change for a preview, and throws what would fail it. Must write nothing, and must not fail for a
   * `knownAfterApply()` in the input. `prior` is given for an update in place, and for the adoption of what `find` found.
   */
  dryRun?(
    input: Checked,
    prior: Prior<Checked, Output> | undefined,
    context: ResourceContext,
  ): Promise<DryRun>;
  /**
   * What `delete` would remove and what it would leave, or without an `output`, `discard`. Must write nothing. A preview
   * shows it, and a saved plan holds `up` to it. Throw `STACK_REFUSED` to refuse the deletion. `{ steps: [] }` says that
   * there is nothing to remove.
   */
  dryRunDelete?(input: Checked, context: ResourceContext, output?: Output): Promise<DryRun>;
  /**
   * For a kind that keeps its own proof of the parts that it made: whether there is any. If not, it is forgotten in
   * place of being deleted. Must answer without I/O.
   */
  owns?(prior: Prior<Checked, Output>): boolean;
  /** The outputs that a preview can know, with `knownAfterApply()` for strings that it cannot. Must write nothing. */
  plan?(input: Checked, context: ResourceContext): Promise<Partial<Output>>;
}

/** A resource whose output type depends on each call's input. `Signature` is its type in a program's scope. */
export interface GenericResource<Input, Checked, Output, Signature> extends Resource<Input, Checked, Output> {
  /** Never set: it only carries the type. */
  readonly "~signature"?: Signature;
}

/** How the engine treats one declared resource. */
export interface ResourceOptions {
  /** Refuse to delete or replace it. */
  protect?: boolean;
  /** Forget it in place of deleting it. */
  retainOnDelete?: boolean;
  /** The limit for each call to the resource. */
  timeout?: Duration;
  /** Input paths whose changes are ignored. */
  ignoreChanges?: readonly string[];
  /** The id that it had before a rename. */
  formerId?: string;
  /**
   * If the external resource exists already, take it over: it is updated, and later deleted, as if the stack had made
   * it. Needs a kind with `find`.
   */
  adopt?: boolean;
}

/** Defines a resource, inferring its types from the schema in `check` and from `create`. */
export function defineResource<Input, Checked, Output>(
  resource: Omit<Resource<Input, Checked, Output>, "check"> & { check: StandardSchema<Input, Checked> },
): Resource<Input, Checked, Output>;
/** Defines a resource, inferring its types from the functions `check` and `create`. */
export function defineResource<Input, Checked, Output>(
  // eslint-disable-next-line @typescript-eslint/unified-signatures -- an arktype schema is also a function, whose return type must not be inferred from
  resource: Resource<Input, Checked, Output>,
): Resource<Input, Checked, Output>;
export function defineResource(resource: object): object {
  return resource;
}
