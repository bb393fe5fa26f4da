import { isLongshoreError, LongshoreError } from "@longshore/core";
import { groupBy, linkAbort } from "@longshore/core/internal";
import { kindKey, type LiveObject, waitFor, type WaitOptions } from "@longshore/kube";
import { assess } from "@longshore/readiness";
import type { ObjectContext } from "../objects/context.js";
import type { ReadinessSpec } from "../spec/readiness.js";
import type { ReleaseSettings } from "../spec/spec.js";
import { clusterOf } from "./environment.js";
import type { Run } from "./run.js";

export const readinessOf = ({ readiness = true }: ReleaseSettings): ReadinessSpec =>
  typeof readiness === "boolean" ? { default: readiness } : readiness;

/** The run's deadline is the only limit on a wait. */
export function waitOptions(
  { signal, clock, rules, emit }: ObjectContext,
  settings: ReleaseSettings,
): WaitOptions {
  return {
    timeout: Infinity,
    gracePeriod: readinessOf(settings).gracePeriod,
    rules,
    signal,
    clock,
    onEvent: emit,
  };
}

/** Those that were not ready as the server last showed them. The others need no watch. */
export async function notYetReady(
  { cluster, rules, signal }: ObjectContext,
  objects: readonly LiveObject[],
): Promise<LiveObject[]> {
  const pending = [];
  for (const ofKind of groupBy(objects, kindKey).values()) {
    const hasStatus = (await cluster.discover(ofKind[0] as LiveObject, { signal }))?.hasStatus;
    pending.push(ofKind.filter((live) => assess(live, { rules, hasStatus }).status !== "ready"));
  }
  return pending.flat();
}

/** Waits until all are ready. The error has the diagnosis of those that are not. */
export async function awaitReady(
  work: ObjectContext,
  settings: ReleaseSettings,
  objects: readonly LiveObject[],
): Promise<void> {
  if (objects.length > 0) await waitFor(work.cluster, objects, waitOptions(work, settings));
}

/** Runs a task that depends on these objects, and gives it up with their diagnosis if they fail or get stuck. */
export async function whileHealthy(
  work: ObjectContext,
  settings: ReleaseSettings,
  objects: readonly LiveObject[],
  task: (signal: AbortSignal) => Promise<unknown>,
): Promise<void> {
  const { signal, abort, release } = linkAbort(work.signal);
  const watching = awaitReady({ ...work, signal }, settings, objects).catch(abort);
  try {
    await task(signal);
  } catch (error) {
    throw signal.aborted && !work.signal.aborted ? signal.reason : error;
  } finally {
    abort(new LongshoreError("ABORTED", "The task is over."));
    await watching;
    release();
  }
}

/** The custom checks that are switched on. */
export const checksOf = (settings: ReleaseSettings) =>
  (readinessOf(settings).checks ?? []).filter(({ disabled }) => !disabled);

/** Runs the custom checks, one after the other. */
export async function runChecks(run: Run, settings: ReleaseSettings): Promise<void> {
  for (const { name, objects = [], selector, until, target } of checksOf(settings)) {
    run.checkpoint(`check ${name}`);
    const targets = [
      ...objects.map(({ namespace = run.namespace, ...ref }) => ({ ...ref, namespace })),
      ...(selector ? [selector] : []),
    ];
    try {
      await waitFor(clusterOf(run.env, target), targets, { ...waitOptions(run, settings), until });
    } catch (error) {
      // A deadline's error names the check already, as its checkpoint.
      if (run.signal.aborted || !isLongshoreError(error)) throw error;
      const { code, subject, retryable, details } = error;
      throw new LongshoreError(code, `The readiness check "${name}" failed: ${error.message}`, {
        subject,
        retryable,
        details,
      });
    }
  }
}
