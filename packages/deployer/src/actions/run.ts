import {
  createRedactor,
  type Duration,
  type LongshoreError,
  type LongshoreEvent,
  parseDuration,
  type Redactor,
  secret,
} from "@longshore/core";
import { createEmitter, linkAbort, secretTexts } from "@longshore/core/internal";
import { describeObject } from "@longshore/kube";
import { createDeadline, type Deadline, type StoredDeadline } from "@longshore/waiter";
import { callHooks, earliest, type Given, type Vote } from "../extensions/call-hooks.js";
import type { HookContext, HookPoint } from "../extensions/hooks.js";
import type { ObjectContext } from "../objects/context.js";
import { redactEvent } from "../objects/secrets.js";
import type { ReleaseEvent } from "../spec/events.js";
import type { ObjectChange, ReleaseStatus, RunResult } from "../spec/results.js";
import type { ReleaseRef, ReleaseSpec } from "../spec/spec.js";
import type { Address } from "../storage/record.js";
import type { Environment } from "./environment.js";
import type { RunOptions } from "./options.js";

/** An event of the release, less its subject. */
type Report = ReleaseEvent extends infer Event
  ? Event extends unknown
    ? Omit<Event, "subject">
    : never
  : never;

/** One call of a deployer: its deadline, its events, its hooks and the secrets that it has come to know. */
export interface Run extends ObjectContext, Address {
  readonly env: Environment;
  readonly operation: Request["operation"];
  readonly spec: ReleaseSpec | undefined;
  readonly options: RunOptions;
  /** `release shop/web`. */
  readonly subject: string;
  readonly startedAt: number;
  /** Its `signal` is the run's. It is replaced by {@link restart}. */
  readonly deadline: Deadline;
  readonly timeout: number;
  readonly secrets: readonly string[];
  readonly redactor: Redactor;
  readonly changes: ObjectChange[];
  /** Gives hooks the status. Whoever reads the record sets it. */
  status: () => ReleaseStatus | undefined;
  /** The checkpoint at which it failed, if it went on to undo that. */
  blame?: string;
  checkpoint(name: string): void;
  report(event: Report): void;
  /** Notes what happened to an object. */
  note(change: ObjectChange): void;
  conceal(secrets: readonly string[]): void;
  hasHooks(point: HookPoint): boolean;
  hooks<Point extends HookPoint>(
    point: Point,
    given?: Given<Point> & { signal?: AbortSignal },
  ): Promise<Vote>;
  result(outcome: RunResult["outcome"]): RunResult;
  /** Starts the deadline anew, or from an earlier run's start. A stored timeout yields to the call's own. */
  restart(from?: { resume?: StoredDeadline; timeout?: Duration }): void;
  /** Cancels everything in flight, for good. */
  readonly stop: (reason: LongshoreError) => void;
  /** Whether the caller, an abort or the loss of the lease has ended it. */
  readonly stopped: boolean;
  close(): void;
}

/** What a run is of. */
export interface Request {
  operation: HookContext["operation"] | "status";
  release: ReleaseRef;
  spec?: ReleaseSpec;
  options: RunOptions;
}

export function startRun(env: Environment, { operation, release, spec, options }: Request): Run {
  const { cluster, clock, concurrency, rules } = env;
  const { name, namespace = cluster.namespace } = release;
  const subject = `release ${namespace}/${name}`;
  const stopper = linkAbort(options.signal);
  const known = new Set(secretTexts(spec));
  const redactor = createRedactor(secret([...known]));
  const changes: ObjectChange[] = [];
  let requeueAfter: number | undefined;
  let timeout = parseDuration(options.timeout ?? spec?.timeout ?? env.timeout);

  const start = (resume?: StoredDeadline) =>
    createDeadline(timeout, {
      subject: `The ${operation} of ${subject}`,
      signal: stopper.signal,
      clock,
      resume,
    });
  let deadline = start();

  const tell = createEmitter<LongshoreEvent>(...([env.onEvent, options.onEvent] as ObjectContext["emit"][]));

  const run: Run = {
    ...{
      env,
      operation,
      spec,
      options,
      cluster,
      clock,
      concurrency,
      rules,
      name,
      namespace,
      subject,
      changes,
    },
    startedAt: clock.now(),
    get signal() {
      return deadline.signal;
    },
    get deadline() {
      return deadline;
    },
    get timeout() {
      return timeout;
    },
    get secrets() {
      return [...known];
    },
    get stopped() {
      return stopper.signal.aborted;
    },
    status: () => undefined,
    // These may quote a server or a container. The release's own events name only objects and steps.
    emit: (event) => {
      if (env.onEvent ?? options.onEvent) tell(redactEvent(event, run.redactor));
    },
    report: (event) => tell({ subject, ...event }),
    checkpoint(checkpoint) {
      deadline.checkpoint(checkpoint);
      run.report({
        type: "release.checkpoint",
        checkpoint,
        message: `${subject}: ${checkpoint}`,
        level: "debug",
      });
    },
    note(change) {
      changes.push(change);
      const { action, reason } = change;
      const message = `${describeObject(change)} ${action}${reason === undefined ? "" : `: ${reason}`}`;
      const level = action === "unchanged" ? "debug" : "info";
      tell({
        type: "release.object",
        subject: describeObject(change),
        message,
        level,
        change,
      } as ReleaseEvent);
    },
    redactor,
    conceal(secrets) {
      for (const text of secrets) known.add(text);
      redactor.add(secret([...secrets]));
    },
    hasHooks: (point) => env.hooks.some((set) => set[point] !== undefined),
    async hooks(point, given) {
      if (operation === "status" || !run.hasHooks(point)) return {};
      const context = {
        point,
        operation,
        name,
        namespace,
        spec,
        status: run.status(),
        cluster,
        clock,
        signal: run.signal,
      };
      const vote = await callHooks(env.hooks, { ...context, ...given });
      requeueAfter = earliest(requeueAfter, vote.requeueAfter);
      return vote;
    },
    result: (outcome) => ({
      name,
      namespace,
      outcome,
      changes,
      ...(requeueAfter !== undefined && { requeueAfter }),
    }),
    restart(from = {}) {
      const { checkpoint } = deadline.toJSON();
      deadline.close();
      timeout = parseDuration(options.timeout ?? from.timeout ?? timeout);
      deadline = start(from.resume && { ...from.resume, checkpoint });
    },
    stop: stopper.abort,
    close() {
      deadline.close();
      stopper.release();
    },
  };
  return run;
}
