import {
  abortable,
  type Duration,
  defineExtensionPoint,
  type ExtensionPoint,
  isLongshoreError,
  LongshoreError,
  messageOf,
  parseDuration,
} from "@longshore/core";
import { isRecord, throwIfAborted } from "@longshore/core/internal";
import type { Cluster, Manifest } from "@longshore/kube";
import type { Clock } from "@longshore/waiter";
import type { ObjectChange, ReleaseStatus } from "../spec/results.js";
import type { ReleaseSpec } from "../spec/spec.js";

/** What a hook may return. A hook that returns nothing has no effect on the run. */
export interface HookResult {
  /** Stop the run once every hook of this point has run. */
  abort?: boolean;
  /** Ask the caller to reconcile again after this long. The shortest wins, and 0 means immediately. */
  requeueAfter?: Duration;
}

/** What every hook is given. */
export interface HookContext {
  /** Where it is called, for a function that serves several points. */
  readonly point: HookPoint;
  readonly operation: "reconcile" | "diff" | "rollback" | "delete" | "abort" | "test";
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
  /** Any result overrides the deployer's `selector`. The release is skipped only if every result aborts. */
  duringResponsibilityCheck?: Hook;
  afterResponsibilityCheck?: Hook;
  /** Return `{ abort: false }` to force a reconcile. `{ abort: true }` cannot block one that is needed. */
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

/** What the hooks of a point receive in addition to the common context. */
type PointContext<Point extends HookPoint> = Omit<
  Parameters<NonNullable<DeployerHooks[Point]>>[0],
  keyof HookContext
>;

/** The results of all hooks of one point, merged. */
export interface MergedResult {
  /** Undefined if no hook returned a result. */
  abort?: boolean;
  /** The last replacement for the objects that an `afterRender` hook returned. */
  objects?: Manifest[];
}

/** Calls the extension hooks of one run. */
export interface Extensions {
  has(point: HookPoint): boolean;
  /** Calls the hooks of a point in order. An abort does not skip the later ones; an error does. */
  call<Point extends HookPoint>(
    point: Point,
    extra?: PointContext<Point> & { signal?: AbortSignal },
  ): Promise<MergedResult>;
  /** The shortest `requeueAfter` that any hook has returned, in milliseconds. */
  requeueAfter(): number | undefined;
}

/** At these points the run stops only if every hook aborts. Elsewhere one abort is enough. */
const UNANIMOUS: readonly HookPoint[] = ["duringResponsibilityCheck", "shouldReconcile"];

export function createExtensions(
  hooks: readonly DeployerHooks[],
  commonContext: () => Omit<HookContext, "point">,
): Extensions {
  let requeueAfter: number | undefined;

  async function call(point: HookPoint, extra?: object): Promise<MergedResult> {
    const merged: MergedResult = {};
    for (const set of hooks) {
      const hook = set[point] as Hook<unknown, unknown> | undefined;
      if (!hook) continue;
      const { objects } = merged;
      const context = { point, ...commonContext(), ...extra, ...(objects && { objects }) };
      throwIfAborted(context.signal);
      try {
        const returned = await abortable(Promise.resolve(hook.call(set, context)), context.signal);
        if (!isRecord(returned)) continue;
        const result = returned as HookResult & MergedResult;
        const votes = [merged.abort ?? [], result.abort ?? false].flat();
        merged.abort = UNANIMOUS.includes(point) ? votes.every(Boolean) : votes.some(Boolean);
        if (result.requeueAfter !== undefined)
          requeueAfter = Math.min(requeueAfter ?? Infinity, parseDuration(result.requeueAfter));
        if (point === "afterRender") merged.objects = result.objects ?? objects;
      } catch (cause) {
        throwIfAborted(context.signal);
        const subject = `release ${context.namespace}/${context.name}`;
        const message = `A ${point} hook of ${subject} failed: ${messageOf(cause)}`;
        const retryable = !isLongshoreError(cause) || cause.retryable;
        const details = { point };
        throw new LongshoreError("RELEASE_EXTENSION_FAILED", message, { subject, cause, retryable, details });
      }
    }
    return merged;
  }

  return { call, has: (point) => hooks.some((set) => set[point]), requeueAfter: () => requeueAfter };
}
