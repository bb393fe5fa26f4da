import type { Clock } from "@longshore/waiter";
import type { LiveObject, ObjectRef, ObjectSelector } from "../cluster.js";

/** What a cause is, with the evidence for it. `answer` is always another program's message, verbatim. */
export type Evidence =
  /** An image cannot be pulled. `answer` is the registry's, or the runtime's. */
  | { type: "image"; container: string; image: string; answer: string }
  /** A container exits. `logs` are its last lines, and empty without permission to read them. */
  | {
      type: "crash";
      container: string;
      exitCode: number;
      oomKilled: boolean;
      restarts: number;
      logs: string[];
    }
  /** The runtime cannot create or start a container, as when its command does not exist. */
  | { type: "start"; container: string; answer: string }
  /** A probe fails. `action` is what it does, such as `GET :8080/healthz`. */
  | {
      type: "probe";
      container: string;
      probe: "readiness" | "liveness" | "startup";
      action: string;
      answer: string;
    }
  /** A Secret or ConfigMap that a pod needs, or a key of one, does not exist. */
  | { type: "config"; kind: "Secret" | "ConfigMap"; name: string; key?: string }
  /** A ResourceQuota refuses the pods. */
  | { type: "quota"; quota: string; answer: string }
  /** The API server refuses the pods for another reason: a policy, a webhook, a missing ServiceAccount. */
  | { type: "admission"; answer: string }
  /** The scheduler finds no node. */
  | { type: "scheduling"; answer: string }
  /** A volume cannot be provisioned, attached or mounted. */
  | { type: "volume"; answer: string }
  /** The node cannot set the pod up, or has rejected or evicted it. */
  | { type: "node"; answer: string }
  /** Finalizers hold a deletion. For a namespace, they include those of what is left in it. */
  | { type: "finalizer"; finalizers: string[] }
  /** A controller has put a warning event on the object. */
  | { type: "warning"; reason: string; answer: string };

/** One reason why an object is not ready, or not gone. */
export type Cause = Evidence & {
  /** `stuck` may heal and `failed` will not. `pending` only explains a delay that may be normal. */
  status: "pending" | "stuck" | "failed";
  /** The pod only lacks a node, which an autoscaler may yet add. */
  waitingForNode: boolean;
  /** The same for as long as it is the same problem, whichever pod shows it and however often it is retried. */
  id: string;
  /** Where it shows: one of the pods that have it, or the object itself. */
  object: ObjectRef;
  /** How many pods have it. 0 if it is not a pod's. */
  pods: number;
  /** For people, with the evidence. Log lines follow on lines of their own. */
  message: string;
};

/** Why an object is not ready, or not gone. */
export interface Diagnosis {
  /** The worst first. Empty if nothing is known to be wrong. */
  causes: Cause[];
  /** What could not be read, such as `pods` or `pods/log`. The causes may then be incomplete. */
  unreadable: string[];
}

/** A cause before it is merged with the same one in other pods. */
export interface Finding {
  evidence: Evidence;
  status: Cause["status"];
  /** With the type of the evidence, what tells this problem from others. */
  key: string;
  message: string;
  waitingForNode?: boolean;
}

/** How {@link diagnose} reads the cluster. */
export interface DiagnoseOptions {
  /** How many of a crashed container's last log lines to give. Default: 10. With 0, no log is read. */
  logLines?: number;
  /**
   * Replaces `cluster.list`, so that many diagnoses can share watches. It is asked only for whole namespaces: their
   * Pods, ReplicaSets, PVCs or Events. Return the same array for as long as nothing changes.
   */
  list?: (selector: ObjectSelector) => Promise<readonly LiveObject[]>;
  signal?: AbortSignal;
  clock?: Clock;
}
