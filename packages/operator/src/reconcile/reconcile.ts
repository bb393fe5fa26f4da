import {
  createRedactor,
  is,
  isLongshoreError,
  type LongshoreEvent,
  messageOf,
  parseDuration,
  type Plugin,
  type Redactor,
  secret,
} from "@longshore/core";
import { abortError, linkAbort, plural, runCheck } from "@longshore/core/internal";
import type { ResourceChange, RunOptions } from "@longshore/engine";
import {
  acquireLease,
  describeObject,
  type KindRef,
  type Lease,
  type LiveObject,
  type Manifest,
  namespacedName,
  objectParents,
  type ObjectRef,
  refOf,
  secretData,
} from "@longshore/kube";
import { createDeadline } from "@longshore/waiter";
import {
  type KindDefinition,
  kindId,
  type ObjectKey,
  objectRef,
  type ObjectWithSpec,
} from "../config/kind.js";
import { CHILD_OF, fingerprint, isDeleting, isSuspended } from "../config/metadata.js";
import { type Election, type Environment, type Selection, warn } from "../config/options.js";
import { isTerminal, terminal } from "../config/terminal.js";
import { recordEvent } from "../status/event-recorder.js";
import { failureReason, type RunState, type StatusCallback } from "../status/status.js";
import { createStatusWriter } from "../status/writer.js";
import { createTokenBucket } from "../token-bucket.js";
import {
  createParent,
  createReads,
  type OperatorProgram,
  type ReconcileContext,
  resolveNamespace,
  type Tracker,
} from "./context.js";
import { createFinalizer, isOrphanDeletion } from "./finalizer.js";
import { followProgress, type Progress, type Worker } from "./progress.js";
import { openStack, type StateConfig } from "./state.js";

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
  /** `ignored`: it is gone or not served, or was deleted with `--cascade=orphan` or before its first run. */
  | { outcome: "suspended" | "ignored" };

export interface ReconcilerConfig {
  env: Environment;
  selection: Selection;
  election: Election;
  state: StateConfig;
  program: {
    run: OperatorProgram<unknown, readonly Plugin[]>;
    plugins: readonly Plugin[];
    status: StatusCallback | undefined;
    ownerReferences: boolean;
    timeout: number;
    resync: number;
  };
}

/** What the caller gives to one run. */
export interface ReconcileRequest {
  /** The watch's copy of the object. */
  cached?: LiveObject;
  /** Keeps every other process away from the object. */
  lease: Lease;
  keepPluginsOpen: boolean;
  signal: AbortSignal;
  worker: Worker;
  tracker: Tracker;
  /** Whether one of the operator's `watches` covers a child already. */
  isWatched: (child: Manifest) => boolean;
}

/** The Event of a first success says nothing that the status does not, so a flood of new objects gets few. */
const FIRST_EVENT_RATE = { burst: 5, interval: 10_000 };

/** All objects may read the same unknown kind in every run, so each kind is reported only now and then. */
const UNKNOWN_KIND_RATE = { burst: 1, interval: 600_000 };

/**
 * Returns the function that brings an object's stack in line with the object as it is now, and reports on the object.
 * It rejects with `OPERATOR_TERMINAL` if a retry cannot help. `held` means that another shard has yet to release it.
 */
export function createReconciler(config: ReconcilerConfig) {
  const { env, selection, election, program } = config;
  const { clock, emit } = env;
  const finalizer = createFinalizer(env, selection, election);
  const firstEvents = createTokenBucket(clock, FIRST_EVENT_RATE);
  const unknownKinds = new Map<string, ReturnType<typeof createTokenBucket>>();
  const source = { component: selection.name, holder: election.holder };

  async function runAndReport(
    object: LiveObject,
    request: ReconcileRequest,
    redactor: Redactor,
  ): Promise<ReconcileResult> {
    const { signal } = request;
    const subject = describeObject(refOf(object));
    const write = createStatusWriter(env, object, {
      callback: program.status,
      fieldManager: selection.finalizer,
      redactor,
      signal,
    });
    const tryWrite = (state: RunState) =>
      write(state).catch((error: unknown) => {
        if (!signal.aborted)
          warn(emit, subject, redactor.text(`The status of ${subject} was not written: ${messageOf(error)}`));
      });
    const record = (type: "Normal" | "Warning", reason: string, message: string) =>
      recordEvent(env, source, object, { type, reason, message: redactor.text(message) }, signal);

    async function onUnknownKind(kind: KindRef, message: string): Promise<void> {
      const id = kindId(kind);
      const reports = unknownKinds.get(id) ?? createTokenBucket(clock, UNKNOWN_KIND_RATE);
      unknownKinds.set(id, reports);
      if (!reports.take()) return;
      warn(emit, subject, redactor.text(`${subject}: ${message}`));
      await record("Warning", "KubeUnknownKind", message);
    }

    if (isSuspended(object)) {
      await write({ phase: "suspended" });
      emit({ type: "operator.suspended", subject, message: `${subject} is suspended.` });
      return { outcome: "suspended" };
    }
    if (isDeleting(object) && isOrphanDeletion(selection.name, object)) {
      await finalizer.remove(object, signal);
      emit({
        type: "operator.orphaned",
        subject,
        message: `${subject} was deleted with --cascade=orphan, so its resources stay.`,
      });
      return { outcome: "ignored" };
    }

    const progress = followProgress(
      object,
      clock,
      request.worker,
      (message) => void tryWrite({ phase: "running", message }),
    );
    try {
      const result = await runStack(config, object, {
        ...request,
        progress,
        redactor,
        onUnknownKind,
      }).finally(() => progress.stop());
      const { changes } = result;
      const reason = result.outcome === "reconciled" ? "Reconciled" : "Destroyed";
      const summary = redactor.text(
        `${reason} with ${plural(changes.length, "change")}${listChanges(changes)}`,
      );
      const isFirst = object.metadata.generation === 1 && object.status === undefined;
      await Promise.all([
        result.outcome === "reconciled"
          ? write({ phase: "succeeded", outputs: result.outputs })
          : finalizer.remove(object, signal),
        changes.length > 0 && (!isFirst || firstEvents.take()) && record("Normal", reason, summary),
      ]);
      const level = changes.length > 0 ? "info" : "debug";
      emit({
        type: `operator.${result.outcome}`,
        level,
        subject,
        message: `${subject}: ${summary}`,
        changes: redactor.data(changes),
      });
      return result;
    } catch (thrown) {
      if (signal.aborted) throw thrown;
      const error = redactor.error(thrown);
      // No new spec can reach an object that is being deleted, so its destroy is always retried.
      const isFinal = !isDeleting(object) && isTerminal(error);
      await Promise.all([
        tryWrite({ phase: "failed", error, terminal: isFinal }),
        record("Warning", failureReason(error), messageOf(error)),
      ]);
      throw isFinal ? terminal(error) : error;
    }
  }

  return async function reconcile(
    ref: ObjectRef,
    request: ReconcileRequest,
  ): Promise<ReconcileResult | { outcome: "held" }> {
    const { signal } = request;
    const subject = describeObject(ref);
    try {
      const object = await finalizer.enrol(ref, request.cached, signal);
      if (typeof object === "string") return { outcome: object };
      // An operator may serve Secrets themselves.
      const redactor = createRedactor([...secretData(object).values()].map((bytes) => secret(bytes)));
      return await runAndReport(object, request, redactor);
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
  };
}

const listChanges = (changes: readonly ResourceChange[]) =>
  changes.length === 0 ? "." : `: ${changes.map(({ action, address }) => `${action} ${address}`).join(", ")}`;

/** Runs the program, or destroys the stack of an object that is being deleted. */
async function runStack(
  { env, selection, election, state, program }: ReconcilerConfig,
  object: LiveObject,
  run: ReconcileRequest & {
    progress: Progress;
    redactor: Redactor;
    onUnknownKind: (kind: KindRef, message: string) => Promise<void>;
  },
) {
  const { cluster, clock, emit } = env;
  const { lease, keepPluginsOpen, tracker, progress, redactor } = run;
  const subject = describeObject(refOf(object));
  const parent = createParent(cluster, object, { ...run, ownerReferences: program.ownerReferences });
  const own: Plugin = {
    name: "longshoreOperator",
    around: progress.around,
    contributes: [objectParents.contribute(parent)],
  };
  const stack = openStack(env, state, object.metadata, {
    plugins: [...program.plugins, own],
    lease,
    holder: election.holder,
    keepPluginsOpen,
  });
  const deadline = createDeadline(program.timeout, { subject, signal: run.signal, clock });
  const options: RunOptions = {
    signal: deadline.signal,
    redactor,
    onEvent(event) {
      const written = event.type === "stack.progress" && writtenObject(event.event);
      if (written) tracker.wrote(written);
      progress.onEvent(event);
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
    if (isDeleting(object))
      return { outcome: "destroyed" as const, changes: (await stack.destroy(options)).changes };
    const checked = await checkSpec(selection.kind, object, subject);
    let requeueAfter = program.resync;
    const { outputs, changes } = await stack.up(
      (scope, context) => {
        const { signal } = context;
        const readState = (key: ObjectKey) => openStack(env, state, key).outputs({ signal });
        return program.run(scope, checked, {
          ...context,
          ...createReads(cluster, object, {
            tracker,
            redactor,
            signal,
            readState,
            sharded: selection.shard !== undefined,
            onUnknownKind: run.onUnknownKind,
          }),
          labels: { [CHILD_OF]: object.metadata.uid },
          async waiting(what, wait) {
            is.throwIfInvalid("waiting", [...is.nonEmptyString(what, "what"), ...is.func(wait, "wait")]);
            return progress.waiting(what, wait);
          },
          requeueAfter: (duration) => void (requeueAfter = Math.min(requeueAfter, parseDuration(duration))),
        } satisfies ReconcileContext);
      },
      { ...options, refresh: true },
    );
    redactor.add(outputs);
    return { outcome: "reconciled" as const, outputs, changes, requeueAfter };
  } finally {
    deadline.close();
  }
}

/** The object that a release says it has written. The operator does not depend on the deployer, which types this. */
function writtenObject(event: LongshoreEvent): ObjectRef | undefined {
  if (event.type !== "release.object" || !("change" in event)) return undefined;
  const change = event.change as ObjectRef & { action: string };
  return ["unchanged", "skipped"].includes(change.action) ? undefined : change;
}

/** A copy with the checked spec, so that a program that alters it affects nothing else. */
async function checkSpec(
  { schema }: KindDefinition,
  object: LiveObject,
  subject: string,
): Promise<ObjectWithSpec<unknown>> {
  const copy = structuredClone(object) as ObjectWithSpec<unknown>;
  if (!schema) return copy;
  const check = async (spec: unknown) => await runCheck({ check: schema }, spec, `the spec of ${subject}`);
  // A missing spec is an empty one, unless the schema has a default for the whole.
  copy.spec = await check(copy.spec ?? {}).catch((error: unknown) => {
    if (object.spec !== undefined && object.spec !== null) throw error;
    return check(object.spec).catch(() => Promise.reject(error as Error));
  });
  return copy;
}

/** One run with no leader and no watches, under a Lease for that object alone. */
export async function reconcileOnce(
  config: ReconcilerConfig,
  key: ObjectKey,
  outer: AbortSignal | undefined,
): Promise<ReconcileResult> {
  const { cluster, clock } = config.env;
  const { name, kind, namespaces } = config.selection;
  const ref = await resolveNamespace(cluster, objectRef(kind, key), outer);
  if (ref.namespace !== undefined && namespaces?.includes(ref.namespace) === false)
    return { outcome: "ignored" };

  const leaseName = `longshore.run.${name}.${fingerprint(namespacedName(ref)).slice(0, 32)}`;
  const lease = await acquireLease(cluster, { ...config.election, name: leaseName, signal: outer, clock });
  const { signal, release } = linkAbort(outer, lease.lost);
  try {
    const result = await createReconciler(config)(ref, {
      lease,
      signal,
      keepPluginsOpen: false,
      worker: { release: () => undefined, acquire: () => Promise.resolve() },
      tracker: {
        track: (_interest, _ref, request) => request(),
        trackState: (_ref, read) => read(),
        trackKind: () => undefined,
        wrote: () => undefined,
      },
      isWatched: () => false,
    });
    return result.outcome === "held" ? { outcome: "ignored" } : result;
  } finally {
    release();
    await lease.release();
  }
}
