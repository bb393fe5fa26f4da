import {
  type Duration,
  defineExtensionPoint,
  type ExtensionPoint,
  type LongshoreError,
} from "@longshore/core";
import type { Cluster, Manifest } from "@longshore/kube";
import type { Clock } from "@longshore/waiter";
import type { ObjectChange, ReleaseStatus } from "../spec/results.js";
import type { ReleaseSpec } from "../spec/spec.js";

/** What a hook may ask for. Returning nothing casts no vote. */
export interface HookResult {
  /** Stop the run once every hook of this point has run. */
  abort?: boolean;
  /** Ask the caller to come back after this long. The shortest wins, and 0 means at once. */
  requeueAfter?: Duration;
}

/** What every hook is given. */
export interface HookContext {
  /** Where it is called, for a function that serves several points. */
  readonly point: HookPoint;
  readonly operation: "reconcile" | "diff" | "rollback" | "delete" | "abort";
  readonly name: string;
  readonly namespace: string;
  /** What the caller gave, if the operation takes a spec. */
  readonly spec: ReleaseSpec | undefined;
  /** Undefined at `start`, and for a release that has never run. */
  readonly status: ReleaseStatus | undefined;
  readonly cluster: Cluster;
  readonly clock: Clock;
  /** Fires on the deadline and on an abort. */
  readonly signal: AbortSignal;
}

/** A function that is called at a point of a run. If it throws, the run fails. */
export type Hook<Given = unknown, Result = HookResult> = (
  context: HookContext & Given,
  // eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- most hooks return nothing
) => Result | void | Promise<Result | void>;

/** Hooks by their points, in the order in which a run reaches them. */
export interface DeployerHooks {
  /** Before anything is read. */
  start?: Hook;
  /** Any answer overrides the deployer's `selector`. The release is left alone only if all answers abort. */
  duringResponsibilityCheck?: Hook;
  afterResponsibilityCheck?: Hook;
  /** An answer that does not abort forces a run. One that aborts cannot block a run that is needed. */
  shouldReconcile?: Hook;
  /** Before each of the next four. */
  beforeAnyReconcile?: Hook;
  beforeDelete?: Hook;
  beforeAbort?: Hook;
  beforeForceReconcile?: Hook;
  /** Also before a rollback. */
  beforeReconcile?: Hook;
  /** After the transform, also in a diff. It may change the objects in place, or return others. */
  afterRender?: Hook<{ readonly objects: Manifest[] }, HookResult & { objects?: Manifest[] }>;
  /** The last point before anything is written. */
  beforeApply?: Hook<{ readonly objects: readonly Readonly<Manifest>[] }>;
  /** Before pruning. An abort here fails the run, since objects have been written. */
  afterReadiness?: Hook<{ readonly changes: readonly ObjectChange[] }>;
  /** Only after a success. */
  end?: Hook<{ readonly changes: readonly ObjectChange[] }>;
  /** After a failure has been recorded. If it throws, the first error is still the one that the caller gets. */
  onFailure?: Hook<{ readonly error: LongshoreError }, never>;
}

/** The name of a point. */
export type HookPoint = keyof DeployerHooks;

/** Where plugins add hooks to every `kubernetes.release`. */
export const deployerHooks: ExtensionPoint<DeployerHooks> =
  /* @__PURE__ */ defineExtensionPoint("longshore.deployer.hooks");
