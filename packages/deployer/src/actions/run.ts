import {
  abortable,
  createRedactor,
  type Duration,
  formatDuration,
  type LongshoreError,
  type LongshoreEvent,
  parseDuration,
  type Redactor,
} from "@longshore/core";
import { createEmitter, linkAbort, onAbort } from "@longshore/core/internal";
import { describeObject } from "@longshore/kube";
import { type Clock, createDeadline, type Deadline, type StoredDeadline } from "@longshore/waiter";
import { createExtensions, type Extensions, type HookContext } from "../extensions/hooks.js";
import type { ObjectContext } from "../objects/context.js";
import { redactEvent, safeError } from "../objects/secrets.js";
import type { ReleaseEvent } from "../spec/events.js";
import type { LastError, ObjectChange, RunResult } from "../spec/results.js";
import { wantsHelmRecord } from "../spec/settings.js";
import type { ReleaseRef, ReleaseSpec } from "../spec/spec.js";
import { abortedError, withGracePeriod } from "../storage/lease.js";
import { type ReleaseId, releaseId } from "../storage/record.js";
import { ReleaseStore } from "../storage/store.js";
import type { DeployerConfig, RunOptions } from "./options.js";

/** The parts of one call of a deployer. None is ever replaced, so a step may pick and keep those that it uses. */
export interface ReleaseRun {
  readonly config: DeployerConfig;
  readonly options: RunOptions;
  readonly release: ReleaseId;
  readonly kube: ObjectContext;
  readonly deadline: RunDeadline;
  readonly progress: Progress;
  /** Knows the spec's secrets, and those of each revision that has been read or rendered. */
  readonly redactor: Redactor;
  readonly extensions: Extensions;
  readonly store: ReleaseStore;
}

/** A run that may change its release. */
export interface WriteRun extends ReleaseRun {
  /** Takes the Lease, as {@link ReleaseStore.lock} does, and with `preempt` first aborts this process's earlier runs. */
  readonly lock: (preempt?: boolean) => Promise<boolean>;
  /** Whether the caller, an abort or the loss of the Lease has stopped it. A timeout does not count. */
  readonly stopped: () => boolean;
  /** Runs `body` with the same lock and record, under a deadline that starts now. */
  readonly withNewDeadline: <T>(body: (run: WriteRun) => Promise<T>) => Promise<T>;
}

/** The time limit of a run. Its signal stays the same when the limit is adjusted. */
export interface RunDeadline
  extends Pick<Deadline, "signal" | "checkpoint" | "remaining" | "toJSON" | "close"> {
  readonly startedAt: number;
  timeout(): number;
  /** Sets another limit, counted from `start`. */
  adjust(timeout: Duration, start: StoredDeadline): void;
}

type WithoutSubject<Event> = Event extends unknown ? Omit<Event, "subject"> : never;

/** Reports what a run does. */
export interface Progress {
  readonly changes: readonly ObjectChange[];
  report(event: WithoutSubject<ReleaseEvent>): void;
  /** Adds a change to the result, and reports it. */
  changed(change: ObjectChange): void;
}

/** What a caller asked for. */
export interface Request {
  operation: HookContext["operation"] | "status";
  release: ReleaseRef;
  spec?: ReleaseSpec;
  options: RunOptions;
}

/** Runs an action that only reads. What it throws holds no secret. */
export async function readOnly<T>(
  config: DeployerConfig,
  request: Request,
  body: (run: ReleaseRun) => Promise<T>,
): Promise<T> {
  const run = startRun(config, request, { signal: request.options.signal, stop: () => undefined });
  try {
    return await body(run);
  } catch (error) {
    throw safeError(error, run.redactor, run.release.subject);
  } finally {
    run.deadline.close();
  }
}

/** Runs an action that may lock and change a release. However it ends, a failure is recorded and the Lease released. */
export async function withLock<T>(
  config: DeployerConfig,
  request: Request,
  body: (run: WriteRun) => Promise<T>,
): Promise<T> {
  const { signal, abort: stop, release: unlink } = linkAbort(request.options.signal);
  const first = startRun(config, request, { signal, stop });
  const { release, store, deadline } = first;
  let end!: () => void;
  const self = { subject: release.subject, stop, ended: new Promise<void>((resolve) => (end = resolve)) };
  config.running.add(self);

  const writable = (run: ReleaseRun): WriteRun => ({
    ...run,
    async lock(preempt = request.options.preempt ?? false) {
      run.deadline.checkpoint("lock");
      // An earlier run in this process may not have reached the Lease yet.
      const all = [...config.running];
      const earlier = all
        .slice(0, all.indexOf(self))
        .filter(({ subject }) => preempt && subject === self.subject);
      for (const other of earlier) other.stop(abortedError(release, config.holder));
      await abortable(Promise.all(earlier.map(({ ended }) => ended)), run.kube.signal);
      return (await run.store.lock(preempt)) || earlier.length > 0;
    },
    stopped: () => signal.aborted,
    withNewDeadline(next) {
      const renewed = startRun(config, request, { signal, stop }, run);
      return next(writable(renewed)).finally(() => renewed.deadline.close());
    },
  });
  const run = writable(first);

  async function unlock(): Promise<void> {
    await store.unlock();
    config.running.delete(self);
    end();
  }

  try {
    return await body(run);
  } catch (thrown) {
    const error = safeError(thrown, run.redactor, release.subject);
    const lastError = toLastError(error, deadline.toJSON().checkpoint, config.clock);
    // A second failure must not hide the first.
    await recordFailure(run, request.operation, lastError).catch(() => undefined);
    // An onFailure hook may call the deployer, so the release is unlocked first.
    await unlock();
    run.progress.report({
      type: "release.failed",
      error: lastError,
      message: error.message,
      level: "warning",
    });
    await withGracePeriod(deadline.signal, (signal) =>
      run.extensions.call("onFailure", { error, signal }),
    ).catch(() => undefined);
    throw error;
  } finally {
    await unlock();
    deadline.close();
    unlink();
  }
}

/** These are about the call, and say nothing about the state of the release. */
const UNRECORDED = ["RELEASE_LOCKED", "RELEASE_NOT_FOUND", "RELEASE_NO_REVISION"];

async function recordFailure(
  { store, lock }: WriteRun,
  operation: Request["operation"],
  error: LastError,
): Promise<void> {
  if (operation === "abort" || operation === "test" || UNRECORDED.includes(error.code)) return;
  if (store.exists && !store.locked) await lock(false);
  if (store.exists && store.locked)
    await store.saveFailure(error, operation === "delete" ? "DeleteFailed" : "Failed");
}

export function toLastError(
  { code, message, retryable }: LongshoreError,
  checkpoint: string | undefined,
  clock: Clock,
): LastError {
  const at = new Date(clock.now()).toISOString();
  return { code, message, retryable, ...(checkpoint !== undefined && { checkpoint }), at };
}

/** With `previous`, only the deadline and what depends on it are new. */
function startRun(
  config: DeployerConfig,
  { operation, release: ref, spec, options }: Request,
  { signal: stopped, stop }: { signal: AbortSignal | undefined; stop: (reason: LongshoreError) => void },
  previous?: ReleaseRun,
): ReleaseRun {
  const { cluster, clock, concurrency, rules, holder, leaseDuration } = config;
  const release = releaseId({ name: ref.name, namespace: ref.namespace ?? cluster.namespace });
  const { name, namespace, subject } = release;
  const redactor = previous?.redactor ?? createRedactor(spec);
  const notify = createEmitter<LongshoreEvent>(
    ...([config.onEvent, options.onEvent] as ObjectContext["emit"][]),
  );
  const emit: ObjectContext["emit"] = (event) => {
    if (config.onEvent ?? options.onEvent) notify(redactEvent(event, redactor));
  };
  const progress = previous?.progress ?? createProgress(subject, notify);

  const timeout = previous?.deadline.timeout() ?? options.timeout ?? spec?.timeout ?? config.timeout;
  const deadline = startDeadline(
    timeout,
    { subject: `The ${operation} of ${subject}`, signal: stopped, clock },
    (checkpoint) =>
      progress.report({
        type: "release.checkpoint",
        checkpoint,
        message: `${subject}: ${checkpoint}`,
        level: "debug",
      }),
  );
  const { signal } = deadline;
  const kube = { cluster, clock, concurrency, rules, signal, emit, stack: config.stack };
  const store = new ReleaseStore(
    {
      ...{ kube, release, deadline, redactor, holder, leaseDuration, stop },
      expectsHelm: spec !== undefined && wantsHelmRecord(spec),
      onPhase: (phase) =>
        progress.report({ type: "release.phase", phase, message: `${subject}: ${phase}`, level: "debug" }),
    },
    previous?.store,
  );
  // `status` reaches no hook point.
  const context = {
    operation: operation as HookContext["operation"],
    name,
    namespace,
    spec,
    cluster,
    clock,
    signal,
  };
  const extensions = createExtensions(config.hooks, () => ({ ...context, status: store.status() }));
  return { config, options, release, kube, deadline, progress, redactor, extensions, store };
}

/** These events name only objects and steps, or carry an error that is already masked. */
function createProgress(subject: string, notify: (event: ReleaseEvent) => void): Progress {
  const changes: ObjectChange[] = [];
  return {
    changes,
    report: (event) => notify({ subject, ...event }),
    changed(change) {
      changes.push(change);
      const { action, reason } = change;
      const object = describeObject(change);
      const message = `${object} ${action}${reason === undefined ? "" : `: ${reason}`}`;
      notify({
        type: "release.object",
        subject: object,
        message,
        level: action === "unchanged" ? "debug" : "info",
        change,
      });
    },
  };
}

export function startDeadline(
  initial: Duration,
  options: { subject: string; signal: AbortSignal | undefined; clock: Clock },
  onCheckpoint: (name: string) => void,
): RunDeadline {
  const { signal, abort, release } = linkAbort(options.signal);
  let timeout = parseDuration(initial);

  function start(resume?: StoredDeadline): Deadline {
    const started = createDeadline(timeout, { ...options, signal, resume });
    onAbort(started.signal, () => abort(started.signal.reason));
    return started;
  }

  let current = start();
  return {
    signal,
    startedAt: current.toJSON().startedAt,
    timeout: () => timeout,
    remaining: () => current.remaining(),
    toJSON: () => current.toJSON(),
    checkpoint(name) {
      const remaining = current.checkpoint(name);
      onCheckpoint(name);
      return remaining;
    },
    adjust(limit, from) {
      current.close();
      timeout = parseDuration(limit);
      current = start({ ...from, checkpoint: current.toJSON().checkpoint });
    },
    close() {
      current.close();
      release();
    },
  };
}

/**
 * Notes a digest of the run's input in the record. If a killed run had the same input, this one gets what is left of
 * its deadline. If nothing is left it gets a new one, so that recovering does not take a failed run first.
 */
export function beginAttempt(
  { options, release, kube, deadline, progress, store: { record } }: ReleaseRun,
  input: string,
  storedTimeout: Duration | undefined,
): void {
  const { attempt, holder = "an unknown holder" } = record.state;
  const timeout = parseDuration(options.timeout ?? storedTimeout ?? deadline.timeout());
  const resumes = attempt?.input === input && attempt.deadline.startedAt + timeout > kube.clock.now();
  deadline.adjust(timeout, resumes ? attempt.deadline : deadline.toJSON());
  if (attempt) {
    const left = resumes && timeout < Infinity ? `, with ${formatDuration(deadline.remaining())} left` : "";
    const message = `The run of ${release.subject} by ${holder} never ended. Continuing${left}.`;
    progress.report({ type: "release.recovered", message, level: "warning" });
  }
  record.setAttempt({ input, deadline: deadline.toJSON() });
}

/** Calls the first three hook points and reads the record. `labels` are the spec's; without them the stored ones count. */
export async function isResponsible(
  { config, deadline, extensions, store }: ReleaseRun,
  labels?: Record<string, string>,
): Promise<boolean> {
  deadline.checkpoint("start");
  if ((await extensions.call("start")).abort) return false;
  await store.load();

  const own = labels ?? store.status()?.labels;
  const selected = !own || Object.entries(config.selector ?? {}).every(([key, value]) => own[key] === value);
  const { abort = !selected } = await extensions.call("duringResponsibilityCheck");
  return !abort && !(await extensions.call("afterResponsibilityCheck")).abort;
}

/** Calls the two hook points before an action. */
export async function mayBegin(
  { extensions }: Pick<ReleaseRun, "extensions">,
  point: "beforeDelete" | "beforeAbort" | "beforeForceReconcile" | "beforeReconcile",
): Promise<boolean> {
  return !(await extensions.call("beforeAnyReconcile")).abort && !(await extensions.call(point)).abort;
}

/** Ends a run that did not fail: it calls the `end` hooks unless it was skipped, and returns the result. */
export async function finishRun(
  { release, progress, extensions }: Pick<ReleaseRun, "release" | "progress" | "extensions">,
  outcome: RunResult["outcome"],
): Promise<RunResult> {
  const { name, namespace, subject } = release;
  const changes = [...progress.changes];
  if (outcome !== "skipped") await extensions.call("end", { changes });
  else progress.report({ type: "release.skipped", message: `${subject}: nothing to do now`, level: "debug" });
  const requeueAfter = extensions.requeueAfter();
  return { name, namespace, outcome, changes, ...(requeueAfter !== undefined && { requeueAfter }) };
}
