import { isPlainObject, isSecret, messageOf } from "@longshore/core";
import { codeOf, isRecord } from "@longshore/core/internal";
import type { LiveObject } from "@longshore/kube";
import { isDeleting, requestOf } from "./marks.js";
import { causesOf } from "./terminal.js";

/** A condition, as the Kubernetes API conventions define it. */
export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason: string;
  message?: string;
  /** Filled in by the operator, when the status changes. */
  lastTransitionTime?: string;
  observedGeneration?: number;
}

/** What the operator writes to `status`. */
export interface OperatorStatus {
  observedGeneration?: number;
  /** `Ready`, `Reconciling` and `Stalled`. */
  conditions: Condition[];
  /** What the program returned when it last succeeded, less its secrets. */
  outputs?: unknown;
  /** The value of the `longshore.dev/reconcile` annotation that the last finished run saw. */
  lastHandledReconcile?: string;
}

/** Where a run stands. */
export type RunState<Outputs = unknown> =
  | { phase: "running"; message: string }
  | { phase: "succeeded"; outputs: Outputs }
  | { phase: "failed"; error: unknown; terminal: boolean }
  | { phase: "suspended" };

/** Turns the usual status into the one to write. Secrets in it are left out, and `undefined` writes nothing. */
export type StatusCallback<Outputs = unknown> = (
  status: OperatorStatus,
  run: RunState<Outputs> & { object: LiveObject },
) => object | undefined;

/** The API conventions allow 32 KiB, which is more than anyone reads in `kubectl describe`. */
const MAX_MESSAGE = 4096;

export const statusOf = (object: LiveObject): Record<string, unknown> =>
  isRecord(object.status) ? object.status : {};

export function conditionsOf({ conditions }: Record<string, unknown>): Condition[] {
  return Array.isArray(conditions) ? (conditions.filter(isRecord) as unknown as Condition[]) : [];
}

/** The usual status of an object whose run stands so. */
export function usualStatus(object: LiveObject, run: RunState): OperatorStatus {
  const before = statusOf(object) as Partial<OperatorStatus>;
  const { generation } = object.metadata;
  const ended = run.phase === "succeeded" || run.phase === "failed";
  return {
    observedGeneration: run.phase === "suspended" ? before.observedGeneration : generation,
    conditions: conditionsFor(object, run).map((condition) => ({
      observedGeneration: generation,
      ...condition,
    })),
    outputs: run.phase === "succeeded" ? withoutSecrets(run.outputs) : before.outputs,
    lastHandledReconcile: ended ? requestOf(object) : before.lastHandledReconcile,
  };
}

function conditionsFor(object: LiveObject, run: RunState): Condition[] {
  const all = (reason: string, message: string, holds: "Ready" | "Reconciling" | "Stalled"): Condition[] =>
    ["Ready", "Reconciling", "Stalled"].map((type) => ({
      type,
      status: type === holds ? "True" : "False",
      reason,
      message: type === holds || type === "Ready" ? message.slice(0, MAX_MESSAGE) : "",
    }));

  switch (run.phase) {
    case "running":
      return all(isDeleting(object) ? "Deleting" : "Progressing", run.message, "Reconciling");
    case "succeeded":
      return all("Reconciled", "All resources are up to date.", "Ready");
    case "failed":
      return all(reasonOf(run.error), messageOf(run.error), run.terminal ? "Stalled" : "Reconciling");
    case "suspended":
      return [
        ...conditionsOf(statusOf(object)).filter(({ type }) => type === "Ready" || type === "Stalled"),
        {
          type: "Reconciling",
          status: "False",
          reason: "Suspended",
          message: "Suspended by its longshore.dev/suspend annotation.",
        },
      ];
  }
}

/** The code of a failure's first cause, in the CamelCase that reasons have: `KubeForbidden`. */
export function reasonOf(error: unknown): string {
  const words = (codeOf(causesOf(error)[0]) ?? "").toLowerCase().match(/[a-z][a-z\d]*/g) ?? ["failed"];
  return words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join("");
}

/** The value as JSON, less its secrets. Nulls go too, since server-side apply reads one as a removal. */
export function withoutSecrets(value: unknown): unknown {
  if (value === null || isSecret(value)) return undefined;
  if (Array.isArray(value)) return value.map(withoutSecrets).filter((item) => item !== undefined);
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number" && !Number.isFinite(value)) return undefined;
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
  if (!isPlainObject(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => [key, withoutSecrets(item)] as const);
  return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
}
