import { abortable, isLongshoreError, LongshoreError, messageOf, parseDuration } from "@longshore/core";
import { isRecord, throwIfAborted } from "@longshore/core/internal";
import type { Manifest } from "@longshore/kube";
import type { DeployerHooks, Hook, HookContext, HookPoint, HookResult } from "./hooks.js";

/** What the hooks of a point are given beside the common context. */
export type Given<Point extends HookPoint> = Omit<
  Parameters<NonNullable<DeployerHooks[Point]>>[0],
  keyof HookContext
>;

/** The answers of one point, merged. */
export interface Vote {
  /** Undefined if no hook answered. */
  abort?: boolean;
  requeueAfter?: number;
  /** What the last hook that gave any put in the place of the objects. */
  objects?: Manifest[];
}

/** At these points one hook that wants the run outweighs all that do not. Elsewhere one that aborts is enough. */
const UNANIMOUS: readonly HookPoint[] = ["duringResponsibilityCheck", "shouldReconcile"];

export const earliest = (a: number | undefined, b: number | undefined) =>
  a === undefined || b === undefined ? (a ?? b) : Math.min(a, b);

/** Calls the hooks of a point in order. An abort does not skip the later ones; an error does. */
export async function callHooks(hooks: readonly DeployerHooks[], context: HookContext): Promise<Vote> {
  const { point, signal } = context;
  const vote: Vote = {};
  for (const set of hooks) {
    const hook = set[point] as Hook<unknown, unknown> | undefined;
    if (!hook) continue;
    throwIfAborted(signal);
    try {
      const given = vote.objects ? { ...context, objects: vote.objects } : context;
      const answer = await abortable(Promise.resolve(hook.call(set, given)), signal);
      if (!isRecord(answer)) continue;
      const { abort = false, requeueAfter, objects } = answer as HookResult & Pick<Vote, "objects">;
      vote.abort = UNANIMOUS.includes(point) ? (vote.abort ?? true) && abort : (vote.abort ?? false) || abort;
      if (requeueAfter !== undefined)
        vote.requeueAfter = earliest(vote.requeueAfter, parseDuration(requeueAfter));
      if (point === "afterRender") vote.objects = objects ?? vote.objects;
    } catch (error) {
      throwIfAborted(signal);
      const subject = `release ${context.namespace}/${context.name}`;
      throw new LongshoreError(
        "RELEASE_EXTENSION_FAILED",
        `A ${point} hook of ${subject} failed: ${messageOf(error)}`,
        {
          subject,
          cause: error,
          retryable: !isLongshoreError(error) || error.retryable,
          details: { point },
        },
      );
    }
  }
  return vote;
}
