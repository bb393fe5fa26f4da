import { isPlainObject, isSecret, messageOf, type Redactor } from "@longshore/core";
import { codeOf, isRecord } from "@longshore/core/internal";
import type { LiveObject } from "@longshore/kube";
import { isDeleting, reconcileRequest } from "../config/metadata.js";
import { causesOf } from "../config/terminal.js";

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

/** The phase of a run. */
export type RunState<Outputs = unknown> =
  | { phase: "running"; message: string }
  | { phase: "succeeded"; outputs: Outputs }
  | { phase: "failed"; error: unknown; terminal: boolean }
  | { phase: "suspended" };

/** Turns the default status into the one to write. Secrets in it are left out, and `undefined` writes nothing. */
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

/** The status to write if no callback changes it. */
export function defaultStatus(object: LiveObject, run: RunState, redactor: Redactor): OperatorStatus {
  const before = statusOf(object) as Partial<OperatorStatus>;
  const { generation } = object.metadata;
  const ended = run.phase === "succeeded" || run.phase === "failed";
  return {
    observedGeneration: run.phase === "suspended" ? before.observedGeneration : generation,
    conditions: conditionsFor(object, run).map((condition) => ({
      observedGeneration: generation,
      ...condition,
    })),
    outputs: run.phase === "succeeded" ? withoutSecrets(run.outputs, redactor) : before.outputs,
    lastHandledReconcile: ended ? reconcileRequest(object) : before.lastHandledReconcile,
  };
}

function conditionsFor(object: LiveObject, run: RunState): Condition[] {
  const all = (reason: string, message: string, active: "Ready" | "Reconciling" | "Stalled"): Condition[] =>
    ["Ready", "Reconciling", "Stalled"].map((type) => ({
      type,
      status: type === active ? "True" : "False",
      reason,
      message: type === active || type === "Ready" ? message.slice(0, MAX_MESSAGE) : "",
    }));

  switch (run.phase) {
    case "running":
      return all(isDeleting(object) ? "Deleting" : "Progressing", run.message, "Reconciling");
    case "succeeded":
      return all("Reconciled", "All resources are up to date.", "Ready");
    case "failed":
      return all(failureReason(run.error), messageOf(run.error), run.terminal ? "Stalled" : "Reconciling");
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
export function failureReason(error: unknown): string {
  const words = (codeOf(causesOf(error)[0]) ?? "").toLowerCase().match(/[a-z][a-z\d]*/g) ?? ["failed"];
  return words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join("");
}

/**
 * The value as JSON, without whatever is or contains a secret. A masked string would look like data to whoever reads
 * the outputs. Nulls go too, since server-side apply reads one as a removal.
 */
export function withoutSecrets(value: unknown, redactor: Redactor): unknown {
  const clean = (item: unknown) => withoutSecrets(item, redactor);
  if (value === null || isSecret(value)) return undefined;
  if (Array.isArray(value)) return value.map(clean).filter((item) => item !== undefined);
  if (typeof value === "string") return redactor.contains(value) ? undefined : value;
  if (typeof value === "bigint") return clean(String(value));
  if (typeof value === "number") return Number.isFinite(value) ? value : undefined;
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Uint8Array)
    return redactor.contains(value) ? undefined : Buffer.from(value).toString("base64");
  if (typeof value !== "object") return value;
  // Such as a URL, which a status callback may return.
  if (!isPlainObject(value)) return clean(JSON.parse(JSON.stringify(value)));
  const entries = Object.entries(value).map(([key, item]) => [key, clean(item)] as const);
  return Object.fromEntries(
    entries.filter(([key, item]) => item !== undefined && !isSecretKey(key, redactor)),
  );
}

/** A field's name that happens to equal a short secret, such as `user`, gives nothing away. */
const isSecretKey = (key: string, redactor: Redactor) => redactor.contains(` ${key} `);
