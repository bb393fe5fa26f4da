import type { Change } from "@longshore/core";
import type { ResourceName } from "./address.js";

/** One path that differs. The values are short descriptions with secrets masked, and absent where there is none. */
export interface FieldChange {
  readonly path: string;
  readonly before?: string;
  readonly after?: string;
  /** A unified line diff, where a side has several lines or is an array or an object. */
  readonly diff?: string;
}

/** One part that a change would touch, such as an object of a release, a file or a hook. */
export interface ChangeStep {
  readonly action: "create" | "update" | "replace" | "delete" | "run";
  readonly subject: string;
  readonly fields: readonly FieldChange[];
}

/** What a run did to one resource, or a preview would do. */
export interface ResourceChange extends ResourceName {
  /** `forget` drops it from state and leaves the external resource in place. */
  readonly action: "create" | "update" | "replace" | "delete" | "forget";
  /** What differs, for an update or a replacement. */
  readonly paths: readonly string[];
  /** The same paths, with their values. */
  readonly fields: readonly FieldChange[];
  /**
   * Why, where the program alone does not explain it: see {@link Change.reason}. An external resource is also forgotten
   * if the stack is not proven to have made it (`unproven`), or if another resource has it now (`shared`).
   */
  readonly reason?: Change["reason"] | "unproven" | "shared";
  /** In a preview: what the resource's `dryRun` or `dryRunDelete` found. */
  readonly steps?: readonly ChangeStep[];
  /** In a preview: what to know before agreeing to it. */
  readonly warnings?: readonly string[];
  /** In a preview: what could not be checked, and why. */
  readonly unchecked?: readonly string[];
  /** In a preview: it was declared after the program had read an output that only `up` can know, so it may turn out otherwise. */
  readonly assumed?: true;
}

/** A resource that is not as the last run left it. */
export interface Drift extends ResourceName {
  readonly status: "changed" | "gone";
  /** The paths of its output that differ. */
  readonly paths: readonly string[];
  readonly fields: readonly FieldChange[];
}

/** What `up` did. */
export interface UpResult<Outputs> {
  /** What the program returned. */
  readonly outputs: Outputs;
  /** In the order in which they finished. Empty if nothing changed. */
  readonly changes: readonly ResourceChange[];
  /** How many declared resources were left as they are. */
  readonly unchanged: number;
}

/** What `up` would do. */
export interface PreviewResult<Outputs> {
  /** What the program returned, if all of it is known. */
  readonly outputs: Outputs | undefined;
  readonly changes: readonly ResourceChange[];
  readonly unchanged: number;
  /** The program read an output that only `up` can know, or a secret could not be compared. `up` may do otherwise. */
  readonly partial: boolean;
  /** The stored resources that were not declared, if a branch of the program ended early. No deletion is listed then. */
  readonly unreached: readonly string[];
  /** What it warned of, such as an external resource that would stay. Absent if there is nothing. */
  readonly warnings?: readonly string[];
  /** For resources that count as unchanged: what could not be compared. Absent if there is nothing. */
  readonly unchecked?: readonly { readonly address: string; readonly message: string }[];
}

/** What `refresh` found. */
export interface RefreshResult {
  readonly drift: readonly Drift[];
}

/** What `destroy` did. */
export interface DestroyResult {
  readonly changes: readonly ResourceChange[];
}

/** A resource in state. */
export interface StoredResource extends ResourceName {
  /** `creating`, `updating` and `deleting` are under way or in doubt; `drifted` and `gone` are what `refresh` found. */
  readonly status: "ready" | "creating" | "updating" | "deleting" | "drifted" | "gone";
  readonly protect: boolean;
  readonly retainOnDelete: boolean;
  /** How many external resources that it replaced have yet to be deleted. */
  readonly replaced: number;
}

/** One failure of a run. */
export interface Failure {
  /** The resource concerned. Absent if the program itself threw. */
  readonly address?: string;
  /** What was thrown, with secrets masked. */
  readonly error: unknown;
}

/** The `details` of a `STACK_FAILED` error. */
export interface FailureDetails {
  readonly failures: readonly Failure[];
  /** What was done all the same. */
  readonly changes: readonly ResourceChange[];
  /** With `keepGoing`: the resources that failed, and the stored ones that the run did not get to. */
  readonly left?: readonly string[];
}
