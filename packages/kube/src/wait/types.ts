import type { Duration, LongshoreError, LongshoreEvent } from "@longshore/core";
import type { AssessOptions, Check, KubeObject, Verdict } from "@longshore/readiness";
import type { Clock } from "@longshore/waiter";
import type { ClusterEvent, KindRef, LiveObject, ObjectRef, ObjectSelector } from "../cluster.js";
import type { Cause } from "../diagnosis/cause.js";

/** What is asked of objects. A target's own settings replace the wait's. */
export interface WaitCondition<T extends KubeObject = LiveObject> {
  /** Default: `"ready"`. */
  until?: Check<T>;
  /** Whether the kind reports a status. With `false`, an object with none is ready. Default: as discovery says. */
  hasStatus?: boolean;
}

/** One object to wait for. */
export interface ObjectTarget<T extends KubeObject = LiveObject> extends ObjectRef, WaitCondition<T> {
  /** Only the object with this UID counts: once it is deleted or replaced, it is absent, and can never be ready. */
  uid?: string;
  /** An older generation does not count. */
  generation?: number;
  /** A version that the object had. With `uid`, it lets a wait learn how a Job ended that is already gone. */
  resourceVersion?: string;
}

/** Every object that matches, now or while the wait lasts. */
export interface SelectorTarget<T extends KubeObject = LiveObject> extends ObjectSelector, WaitCondition<T> {
  /** How many must match. Default: 1, or 0 when waiting for absence. */
  minCount?: number;
}

/** What to wait for. A whole object, such as `apply` returns, stands for its name, UID, generation and version. */
export type WaitTarget<T extends KubeObject = LiveObject> =
  ObjectTarget<T> | SelectorTarget<T> | (KubeObject & WaitCondition<T>) | KubeObject;

/** How long to wait, and when to give up early. */
export interface WaitOptions<T extends KubeObject = LiveObject> extends WaitCondition<T> {
  /** For all targets together. 0 means one check. Default: 5 minutes. */
  timeout?: Duration;
  /** How long an object may be stuck before the wait ends. Default: 60 s. */
  gracePeriod?: Duration;
  /** The same for pods that only lack a node, which an autoscaler may yet add. Default: `Infinity`. */
  schedulingGracePeriod?: Duration;
  /**
   * How long a new container with no readiness probe must stay up before its workload is ready. One that has just
   * crashed must outlast its previous run by as much. Default: 5 s; 0 turns both off.
   */
  stableFor?: Duration;
  /** Readiness rules, tried before the built-in ones. */
  rules?: AssessOptions["rules"];
  /** How many of a crashed container's last log lines go into events and errors. Default: 10. With 0, no log is read. */
  logLines?: number;
  /** Checks the input and succeeds at once, with no request. */
  dryRun?: boolean;
  onEvent?: (event: WaitEvent) => void;
  /** If it fires with a `TIMEOUT` error, as a deadline's does, the wait ends as on its own timeout. */
  signal?: AbortSignal;
  clock?: Clock;
}

/** An object, or, with no `name`, a selector that matches too few. */
export interface WaitSubject extends KindRef {
  namespace?: string;
  name?: string;
}

/** What a wait knows of one object. */
export interface ObjectReport extends WaitSubject {
  /** The index of the target that it belongs to. */
  target: number;
  verdict: Verdict;
  /** Why it is not ready, the worst first. */
  causes: Cause[];
  /** What diagnosis could not read, such as `pods/log`. */
  unreadable: string[];
}

/** The `details` of a wait's error. The objects themselves are left out, since they may hold secrets. */
export interface WaitErrorDetails {
  /** Milliseconds. */
  elapsed: number;
  objects: ObjectReport[];
}

/** How a wait ended. */
export interface WaitOutcome<T extends KubeObject = LiveObject> {
  status: "ready" | "failed" | "stuck" | "timeout";
  /** Milliseconds. */
  elapsed: number;
  /** In the order of the targets. `object` is the last state seen, if there was one. */
  objects: (ObjectReport & { object: T | undefined })[];
  /** What `waitFor` throws for any status but `ready`. */
  error?: LongshoreError<WaitErrorDetails>;
}

/** What a wait reports. */
export type WaitEvent =
  | ClusterEvent
  | (LongshoreEvent & {
      /** An object's verdict has changed. */
      type: "kube.ready" | "kube.pending" | "kube.stuck" | "kube.failed";
      object: WaitSubject;
      verdict: Verdict;
    })
  | (LongshoreEvent & {
      /** Diagnosis has found why an object is not ready. Each cause is reported once. */
      type: "kube.cause";
      object: WaitSubject;
      cause: Cause;
    });
