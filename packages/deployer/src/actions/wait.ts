import { isLongshoreError, LongshoreError } from "@longshore/core";
import { groupBy, linkAbort } from "@longshore/core/internal";
import { kindKey, type LiveObject, type WaitOptions, waitFor } from "@longshore/kube";
import { assess } from "@longshore/readiness";
import type { ObjectContext } from "../objects/context.js";
import { readinessOf } from "../spec/settings.js";
import type { ReleaseSettings } from "../spec/spec.js";
import { targetCluster } from "./options.js";
import type { Run } from "./run.js";

/** The run's deadline is the only limit on a wait. */
function waitOptions({ signal, clock, rules, emit }: ObjectContext, settings: ReleaseSettings): WaitOptions {
  return {
    timeout: Infinity,
    gracePeriod: readinessOf(settings).gracePeriod,
    rules,
    signal,
    clock,
    onEvent: emit,
  };
}

/** The objects that were not ready as the server last returned them. The others need no watch. */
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
  kube: ObjectContext,
  settings: ReleaseSettings,
  objects: readonly LiveObject[],
): Promise<void> {
  if (objects.length > 0) await waitFor(kube.cluster, objects, waitOptions(kube, settings));
}

/** Runs a task that depends on these objects, and cancels it with their diagnosis if they fail or get stuck. */
export async function whileHealthy(
  kube: ObjectContext,
  settings: ReleaseSettings,
  objects: readonly LiveObject[],
  task: (signal: AbortSignal) => Promise<unknown>,
): Promise<void> {
  const { signal, abort, release } = linkAbort(kube.signal);
  const watching = awaitReady({ ...kube, signal }, settings, objects).catch(abort);
  try {
    await task(signal);
  } catch (error) {
    throw signal.aborted && !kube.signal.aborted ? signal.reason : error;
  } finally {
    abort(new LongshoreError("ABORTED", "The task has ended."));
    await watching;
    release();
  }
}

export const enabledChecks = (settings: ReleaseSettings) =>
  (readinessOf(settings).checks ?? []).filter(({ disabled }) => !disabled);

/** Runs the custom readiness checks, one after the other. */
export async function runChecks(
  { config, release, kube, deadline }: Pick<Run, "config" | "release" | "kube" | "deadline">,
  settings: ReleaseSettings,
): Promise<void> {
  for (const { name, objects = [], selector, until, target } of enabledChecks(settings)) {
    deadline.checkpoint(`check ${name}`);
    const targets = [
      ...objects.map(({ namespace = release.namespace, ...ref }) => ({ ...ref, namespace })),
      ...(selector ? [selector] : []),
    ];
    try {
      await waitFor(targetCluster(config, target), targets, { ...waitOptions(kube, settings), until });
    } catch (error) {
      // A timeout already names the check, as its checkpoint.
      if (kube.signal.aborted || !isLongshoreError(error)) throw error;
      const { code, subject, retryable, details } = error;
      const message = `The readiness check "${name}" failed: ${error.message}`;
      throw new LongshoreError(code, message, { subject, retryable, details });
    }
  }
}
