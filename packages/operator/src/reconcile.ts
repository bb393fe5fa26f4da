import { isLongshoreError, messageOf, parseDuration } from "@longshore/core";
import { abortError, plural, runCheck } from "@longshore/core/internal";
import type { ResourceChange, RunOptions } from "@longshore/engine";
import type { Lease, LiveObject, ObjectRef } from "@longshore/kube";
import { createDeadline } from "@longshore/waiter";
import { claim, letGo } from "./finalizer.js";
import { describe, type ObjectKey, type ObjectWithSpec } from "./kind.js";
import { CHILD_OF, isDeleting, isSuspended } from "./marks.js";
import { sourceOf } from "./outputs.js";
import type { ReconcileContext } from "./program.js";
import { followProgress } from "./progress.js";
import { recordEvent } from "./recorder.js";
import type { Settings } from "./settings.js";
import { stackOf } from "./stacks.js";
import { reasonOf, type RunState } from "./status.js";
import { statusWriter } from "./status-writer.js";
import { isTerminal, terminal } from "./terminal.js";

/** What one run of one object did. */
export type ReconcileResult<Outputs = unknown> =
  | {
      outcome: "reconciled";
      outputs: Outputs;
      changes: readonly ResourceChange[];
      /** In how many milliseconds it should run again. `Infinity` for never. */
      requeueAfter: number;
    }
  | { outcome: "destroyed"; changes: readonly ResourceChange[] }
  /** `ignored`: it is gone, it is not served, or it was deleted before it was ever reconciled. */
  | { outcome: "suspended" | "ignored" };

/** What the caller lends to a run. */
export interface Turn {
  /** Keeps every other process away from the object. */
  lease: Lease;
  keepPluginsOpen: boolean;
  signal: AbortSignal;
  outputsOf: (other: ObjectRef, signal: AbortSignal) => Promise<unknown>;
}

/**
 * Brings one object's stack in line with the object as it is now, and reports on the object. A failure that
 * is not worth retrying rejects with `OPERATOR_TERMINAL`.
 */
export async function reconcile(settings: Settings, key: ObjectKey, turn: Turn): Promise<ReconcileResult> {
  const { kind, emit } = settings;
  const { signal } = turn;
  const subject = describe(kind, key);
  try {
    const object = await claim(settings, key, signal);
    return object ? await runAndReport(settings, object, turn) : { outcome: "ignored" };
  } catch (error) {
    if (signal.aborted) {
      emit({
        type: "operator.cancelled",
        subject,
        message: `${subject} was cancelled: ${messageOf(signal.reason)}`,
      });
      throw abortError(signal);
    }
    const isFinal = isLongshoreError(error, "OPERATOR_TERMINAL");
    const message = `${subject} ${isFinal ? "is stalled" : "failed"}: ${messageOf(error)}`;
    emit({ type: "operator.failed", level: "warning", subject, message, error, terminal: isFinal });
    throw error;
  }
}

async function runAndReport(settings: Settings, object: LiveObject, turn: Turn): Promise<ReconcileResult> {
  const { emit, clock } = settings;
  const { signal } = turn;
  const subject = describe(object, object.metadata);
  const write = statusWriter(settings, object, signal);
  const tryWrite = (state: RunState) =>
    write(state).catch((error: unknown) => {
      if (signal.aborted) return;
      emit({
        type: "operator.warning",
        level: "warning",
        subject,
        message: `The status of ${subject} was not written: ${messageOf(error)}`,
      });
    });

  if (isSuspended(object)) {
    await write({ phase: "suspended" });
    emit({ type: "operator.suspended", subject, message: `${subject} is suspended.` });
    return { outcome: "suspended" };
  }

  const progress = followProgress(object, clock, (message) => void tryWrite({ phase: "running", message }));
  const deadline = createDeadline(settings.timeout, { subject, signal, clock });
  const options: RunOptions & { signal: AbortSignal } = {
    signal: deadline.signal,
    onEvent(event) {
      progress.hear(event);
      emit({
        type: "operator.progress",
        subject,
        level: event.level,
        message: `${subject}: ${event.message}`,
        event,
      });
    },
  };

  try {
    const result = await (isDeleting(object) ? destroy : converge)(settings, object, turn, options).finally(
      progress.stop,
    );
    const { changes } = result;
    const reason = result.outcome === "reconciled" ? "Reconciled" : "Destroyed";
    const summary = `${reason} with ${plural(changes.length, "change")}${listOf(changes)}`;
    await Promise.all([
      result.outcome === "reconciled"
        ? write({ phase: "succeeded", outputs: result.outputs })
        : letGo(settings, object, signal),
      changes.length > 0 &&
        recordEvent(settings, object, { type: "Normal", reason, message: summary }, signal),
    ]);
    const level = changes.length > 0 ? "info" : "debug";
    emit({ type: `operator.${result.outcome}`, level, subject, message: `${subject}: ${summary}`, changes });
    return result;
  } catch (error) {
    if (signal.aborted) throw error;
    // No new spec can reach an object that is being deleted, so its destroy is always tried again.
    const isFinal = !isDeleting(object) && isTerminal(error);
    await Promise.all([
      tryWrite({ phase: "failed", error, terminal: isFinal }),
      recordEvent(
        settings,
        object,
        { type: "Warning", reason: reasonOf(error), message: messageOf(error) },
        signal,
      ),
    ]);
    throw isFinal ? terminal(error) : error;
  } finally {
    deadline.close();
  }
}

const listOf = (changes: readonly ResourceChange[]) =>
  changes.length === 0 ? "." : `: ${changes.map(({ action, address }) => `${action} ${address}`).join(", ")}`;

async function destroy(settings: Settings, object: LiveObject, turn: Turn, options: RunOptions) {
  const { changes } = await stackOf(settings, object.metadata, turn).destroy(options);
  return { outcome: "destroyed" as const, changes };
}

async function converge(settings: Settings, object: LiveObject, turn: Turn, options: RunOptions) {
  const { program } = settings;
  const { uid } = object.metadata;
  const given = await withCheckedSpec(settings, object);
  let requeueAfter = settings.resync;

  const { outputs, changes } = await stackOf(settings, object.metadata, turn).up(
    (scope, run) => {
      const context: ReconcileContext = {
        ...run,
        labels: { [CHILD_OF]: uid },
        outputsOf: async (other) => turn.outputsOf(sourceOf(other, object), run.signal),
        requeueAfter: (duration) => void (requeueAfter = Math.min(requeueAfter, parseDuration(duration))),
      };
      return program(scope, given, context);
    },
    { ...options, refresh: true },
  );
  return { outcome: "reconciled" as const, outputs, changes, requeueAfter };
}

/** A copy, so that a program that alters it misleads nothing else. */
async function withCheckedSpec(
  { kind: { schema } }: Settings,
  object: LiveObject,
): Promise<ObjectWithSpec<unknown>> {
  const copy = structuredClone(object) as ObjectWithSpec<unknown>;
  if (schema)
    copy.spec = await runCheck(
      { check: schema },
      copy.spec ?? {},
      `the spec of ${describe(object, object.metadata)}`,
    );
  return copy;
}
