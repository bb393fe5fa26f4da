import { isLongshoreError, parseDuration } from "@longshore/core";
import { abortError, createEmitter, groupBy, linkAbort, onAbort } from "@longshore/core/internal";
import { systemClock } from "@longshore/waiter";
import type { Cluster } from "../cluster.js";
import { startDiagnosisLoop } from "./diagnosis-loop.js";
import { type WaitFailure, waitError } from "./errors.js";
import { STOPPED } from "../informer/shared-informer.js";
import { withStabilityWindow } from "./stability.js";
import { type StatusTracker, createStatusTracker, type TrackedObject, isMetCount } from "./status-tracker.js";
import { checkTargets } from "./targets.js";
import type { WaitEvent, WaitOptions, WaitOutcome } from "./types.js";
import { watchKind } from "./watch-targets.js";

/** The implementation of `tryWaitFor`. */
export async function runWait(cluster: Cluster, given: unknown, options: WaitOptions): Promise<WaitOutcome> {
  const targets = await checkTargets(given, options);
  const { clock = systemClock, rules, signal: outer } = options;
  const started = clock.now();
  const limit = parseDuration(options.timeout ?? "5m");

  const { signal, abort } = linkAbort();
  const outages = new Map<TrackedObject, string>();
  /** How it ends, once that is certain and only a last diagnosis is awaited. */
  let concluded: WaitFailure | undefined;
  let scheduled = false;
  let settled = false;
  let resolve!: (outcome: WaitOutcome) => void;
  let reject!: (error: unknown) => void;
  const outcome = new Promise<WaitOutcome>((...settle) => ([resolve, reject] = settle));

  function fail(error: unknown): void {
    settled = true;
    reject(error);
  }

  function finish(failure: WaitFailure | undefined): void {
    if (settled) return;
    settled = true;
    resolve(outcomeOf(failure, tracker, outages, clock.now() - started));
  }

  const deliver = createEmitter(options.onEvent);
  function emit(event: WaitEvent): void {
    if (!settled) deliver(event);
  }

  // Decide in the next turn of the event loop, so that a batch of changes is never seen half applied.
  function onChange(): void {
    if (!scheduled) setImmediate(decide);
    scheduled = true;
  }

  function decide(): void {
    scheduled = false;
    if (settled || concluded) return;
    // What was read before an outage proves neither that an object is ready nor that it is still stuck.
    const current = outages.size === 0;
    if (tracker.failed.size > 0) conclude({ status: "failed" }, tracker.failed);
    else if (current && tracker.unready.size === 0) finish(undefined);
    else if (current && tracker.overdue.size > 0) conclude({ status: "stuck" }, tracker.overdue);
    else if (limit === 0 && (!current || tracker.unchecked.size === 0))
      conclude({ status: "timeout", limit }, tracker.unready);
  }

  function conclude(failure: WaitFailure, entries: ReadonlySet<TrackedObject>): void {
    concluded = failure;
    for (const entry of entries) entry.frozen = true;
    diagnoseNow(entries).then(() => finish(failure), fail);
  }

  function setOutage(entry: TrackedObject, message: string | undefined): void {
    if (message !== undefined) outages.set(entry, message);
    else if (!outages.delete(entry)) return;
    onChange();
  }

  const trackerContext = { clock, signal, emit: options.onEvent && emit, onChange };
  const tracker = withStabilityWindow(createStatusTracker(options, trackerContext), options.stableFor, {
    cluster,
    clock,
    signal,
    fail,
  });
  const tracked = targets.map((target) => {
    const { apiVersion, kind, namespace, name } = target;
    return tracker.add(target, { apiVersion, kind, namespace, name });
  });
  if (options.dryRun) {
    for (const entry of tracker.entries)
      entry.verdict = { status: "ready", reason: "DryRun", message: "not checked in a dry run" };
    return outcomeOf(undefined, tracker, outages, 0);
  }

  const context = { cluster, tracker, clock, signal, rules, emit, fail, setOutage };
  const diagnoseNow = startDiagnosisLoop(context, options.logLines);
  const release = onAbort(outer, () => {
    const reason = outer && abortError(outer);
    if (isLongshoreError(reason, "TIMEOUT")) finish(concluded ?? { status: "timeout", limit, outer: reason });
    else fail(reason);
  });
  if (limit > 0 && limit < Infinity) {
    const left = Math.max(0, started + limit - clock.now());
    clock.sleep(left, { signal }).then(() => finish(concluded ?? { status: "timeout", limit }), fail);
  }
  for (const entries of groupBy(tracked, ({ target }) => `${target.apiVersion} ${target.kind}`).values()) {
    const [first] = entries;
    if (first) watchKind(first.subject, entries, context).catch(fail);
  }
  onChange();
  return outcome.finally(() => {
    release();
    // Closing the watches takes longer than all else since the last change, so the caller goes first.
    process.nextTick(abort, STOPPED);
  });
}

function outcomeOf(
  failure: WaitFailure | undefined,
  tracker: StatusTracker,
  outages: ReadonlyMap<TrackedObject, string>,
  elapsed: number,
): WaitOutcome {
  const objects = [...tracker.entries]
    .filter((entry) => !isMetCount(entry))
    .sort((a, b) => a.target.index - b.target.index)
    .map(({ target, subject, verdict, diagnosis, object }) => {
      const { causes = [], unreadable = [] } = diagnosis ?? {};
      return { ...subject, target: target.index, verdict, causes, unreadable, object };
    });
  if (!failure) return { status: "ready", elapsed, objects };
  const details = { elapsed, objects: objects.map(({ object, ...report }) => report) };
  return { status: failure.status, elapsed, objects, error: waitError(failure, tracker, outages, details) };
}
