import { type Duration, isLongshoreError, LongshoreError } from "@longshore/core";
import { groupBy, linkAbort, mapConcurrent } from "@longshore/core/internal";
import {
  describeObject,
  kindKey,
  refOf,
  type LiveObject,
  tryWaitFor,
  type WaitEvent,
  type WaitOptions,
  waitFor,
} from "@longshore/kube";
import { notYetStable } from "@longshore/kube/internal";
import { assess } from "@longshore/readiness";
import type { ObjectContext } from "../objects/context.js";
import { withSkipAdvice, withTimeoutAdvice } from "../objects/errors.js";
import { rounded } from "../objects/exact-integers.js";
import { isCrd, servedKinds } from "../objects/kinds.js";
import { readinessOf } from "../spec/settings.js";
import type { ReleaseSettings } from "../spec/spec.js";
import { targetCluster } from "./options.js";
import { missingPrerequisites } from "./prerequisites.js";
import type { ReleaseRun } from "./run.js";

/** The run's deadline is the only limit on a wait. */
function waitOptions({ signal, clock, rules, emit }: ObjectContext, settings: ReleaseSettings): WaitOptions {
  return {
    timeout: Infinity,
    gracePeriod: readinessOf(settings).gracePeriod,
    stableFor: readinessOf(settings).stableFor,
    rules,
    signal,
    clock,
    onEvent: emit,
  };
}

/**
 * The objects to wait for: those that were not ready as the server last returned them, or whose containers have yet
 * to stay up for `stableFor`. One that cannot become ready in this cluster gets a warning instead.
 */
export async function notYetReady(
  kube: ObjectContext,
  objects: readonly LiveObject[],
  stableFor?: Duration,
): Promise<LiveObject[]> {
  const { cluster, rules, signal } = kube;
  const findMissing = missingPrerequisites(kube);
  const pending: LiveObject[] = [];
  const ready: LiveObject[] = [];
  // Readiness rules get the numbers that a watch gives them, and no `bigint`.
  for (const ofKind of groupBy(objects.map(rounded), kindKey).values()) {
    const hasStatus = (await cluster.discover(ofKind[0] as LiveObject, { signal }))?.hasStatus;
    for (const live of ofKind) {
      const isReady = assess(live, { rules, hasStatus }).status === "ready";
      const missing = isReady ? undefined : await findMissing(live);
      if (missing) {
        const subject = describeObject(refOf(live));
        const message = `Not waiting for ${subject}: the cluster has no ${missing}, so it cannot become ready.`;
        kube.emit({ type: "kube.warning", level: "warning", subject, message });
      } else (isReady ? ready : pending).push(live);
    }
  }
  return [...pending, ...(await notYetStable(cluster, ready, { stableFor, signal }))];
}

/** The setting that skips the wait for an object, ready to paste. */
function skipSetting({ kind, name }: { kind: string; name?: string }): string {
  return `overrides: ${JSON.stringify([{ match: { kind, name }, wait: false }])}`;
}

/** Waits until all are ready. The error has the diagnosis of those that are not. */
export async function awaitReady(
  kube: ObjectContext,
  settings: ReleaseSettings,
  objects: readonly LiveObject[],
): Promise<void> {
  if (objects.length === 0) return;

  /** The wait suggests a check for an unreadable status. A release takes it in place of the object's own wait. */
  function onEvent(event: WaitEvent): void {
    const until = event.type === "kube.warning" ? / until: (.+)$/.exec(event.message)?.[1] : undefined;
    const ref = until && objects.map(refOf).find((ref) => describeObject(ref) === event.subject);
    if (!ref) return kube.emit(event);
    const check = `{"name":${JSON.stringify(ref.name)},"objects":[${JSON.stringify(ref)}],"until":${until}}`;
    kube.emit({
      ...event,
      message: `${event.message}\nIn a release: ${skipSetting(ref)}, readiness: {"checks":[${check}]}`,
    });
  }

  const { error, objects: reports } = await tryWaitFor(kube.cluster, objects, {
    ...waitOptions(kube, settings),
    onEvent,
  });
  if (!error) return;
  const late = reports.find(({ verdict }) => verdict.status !== "ready");
  if (!late) throw error;
  throw isCrd(late)
    ? withTimeoutAdvice(
        error,
        `This wait cannot be skipped, since no object of the kind can be applied before it ends. See the CRD's conditions with: kubectl describe crd ${late.name ?? ""}`,
      )
    : withSkipAdvice(error, `${skipSetting(late)}, or readiness: false for all`);
}

const DISCOVERY_INTERVAL = 100;
const DISCOVERY_ATTEMPTS = 50;

/**
 * Waits until discovery lists the kinds of established CRDs, which another controller of the API server does a moment
 * later. It gives up without an error, since an APIService for the same group may hide them for good.
 */
export async function awaitDiscovery(
  { cluster, signal, clock, concurrency }: ObjectContext,
  crds: readonly LiveObject[],
): Promise<void> {
  await mapConcurrent(crds.flatMap(servedKinds), concurrency, async (kind) => {
    for (
      let attempt = 1;
      attempt < DISCOVERY_ATTEMPTS && !(await cluster.discover(kind, { signal }));
      attempt++
    )
      await clock.sleep(DISCOVERY_INTERVAL, { signal });
  });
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
  { config, release, kube, deadline }: Pick<ReleaseRun, "config" | "release" | "kube" | "deadline">,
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
      if (kube.signal.aborted || !isLongshoreError(error))
        throw withSkipAdvice(error, "disabled: true on the check");
      const { code, subject, retryable, details } = error;
      const message = `The readiness check "${name}" failed: ${error.message}`;
      throw new LongshoreError(code, message, { subject, retryable, details });
    }
  }
}
