import type { Duration } from "./duration.js";
import type { LongshoreEvent } from "./event.js";
import type { ExtensionPoint } from "./extension-point.js";
import type { StandardSchema } from "./standard-schema.js";

/** What the engine hands to each method of a resource. */
export interface ResourceContext {
  /** The stack's name. */
  readonly stack: string;
  /** The resource's id, with the names of its child scopes. */
  readonly id: string;
  /** Fires on cancellation and on the resource's timeout. */
  readonly signal: AbortSignal;
  /** An earlier call for this resource failed or was killed, and may have done some or all of its work. */
  readonly interrupted: boolean;
  /** What the unfinished call last gave to `saveCheckpoint`. */
  readonly checkpoint?: unknown;
  /**
   * In `create` and `update`: stores a value durably, such as the parts that were found absent and are about to be
   * made. It is kept until a call for this resource succeeds.
   */
  readonly saveCheckpoint?: (value: unknown) => Promise<void>;
  /** Reports progress. */
  readonly emit: (event: LongshoreEvent) => void;
  /** What the stack's plugins contribute to a point, in the order of the plugins. */
  readonly extensions: <T>(point: ExtensionPoint<T>) => readonly T[];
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
}

/**
 * One kind of thing that a program can declare. Checked inputs and outputs are stored, so they are JSON
 * values, dates, bigints, byte arrays and secrets. A killed run may repeat any call, so each must be safe to repeat.
 */
export interface Resource<Input, Checked, Output> {
  /** Validates and normalises, with no side effect. A function throws `invalidInput` with all problems at once. */
  check: StandardSchema<Input, Checked> | ((input: Input) => Checked | Promise<Checked>);
  /**
   * Names the thing that `input` stands for, in a way that people can read. Two inputs with one identity are one
   * thing: a corrected input continues an unfinished creation, and a thing that another resource has is never deleted.
   * Identities are compared within a kind, and across the stack if they are URLs. With the `output` of a finished
   * creation, it must answer without I/O.
   */
  identity?(input: Checked, context: ResourceContext, output?: Output): string | Promise<string>;
  /**
   * The thing that `input` names, if it or any part of it exists now, whoever made it. Must write nothing. It is
   * called before a creation, and what it finds then is never deleted, unless it is taken over.
   */
  find?(input: Checked, context: ResourceContext): Promise<Output | undefined>;
  /** Whether `input` takes over what `find` found, so that `delete` is called for it once `create` has succeeded. */
  takesOver?(input: Checked): boolean;
  /** A failure leaves it in doubt, except `STACK_ALREADY_EXISTS`, which says that it made nothing and the thing is another's. */
  create(input: Checked, context: ResourceContext): Promise<Output>;
  /** Must write nothing, since previews call it. Without it, checked inputs are compared. */
  diff?(input: Checked, prior: Prior<Checked, Output>, context: ResourceContext): Diff | Promise<Diff>;
  /** Must leave the thing where `prior` finds it. Without it, a change is a replacement. */
  update?(input: Checked, prior: Prior<Checked, Output>, context: ResourceContext): Promise<Output>;
  /** Succeeds if the thing is already gone. */
  delete?(prior: Prior<Checked, Output>, context: ResourceContext): Promise<void>;
  /**
   * Removes what a `create` that failed or was killed may have left, once the program no longer wants it. With `find`,
   * it is called only if nothing was found before that `create`, or if it saved a checkpoint.
   */
  discard?(input: Checked, context: ResourceContext): Promise<void>;
  /** The live thing, or undefined if it is gone. An answer that differs from the stored output is drift. */
  read?(prior: Prior<Checked, Output>, context: ResourceContext): Promise<Output | undefined>;
  /** The outputs that a preview can know. Must write nothing. */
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
