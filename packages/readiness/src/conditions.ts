import { isRecord } from "@longshore/core/internal";
import { at, numberAt, stringAt, timeAt } from "./object.js";
import { inconclusive, pending, ready, stuck, type Verdict } from "./verdict.js";

/** An entry of `status.conditions`, normalised. */
export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason: string | undefined;
  message: string | undefined;
  severity: string | undefined;
  /** When it was last written, where it says so. */
  updated: number | undefined;
  /** It was written for an older generation of the object. */
  stale: boolean;
  /** It says that it was written for the present generation. Many conditions say neither. */
  current: boolean;
}

/** `True`, `true` and `"true"` are all in use. */
export function truthOf(value: unknown): Condition["status"] {
  const word = typeof value === "string" || typeof value === "boolean" ? String(value).toLowerCase() : "";
  return word === "true" ? "True" : word === "false" ? "False" : "Unknown";
}

/** An object's conditions by type. `holder` is the part that has them, where that is not `status`. */
export function conditionsOf(object: unknown, holder = at(object, "status")): Map<string, Condition> {
  const generation = numberAt(object, "metadata.generation") ?? 0;
  const conditions = new Map<string, Condition>();
  // Some operators append to the list as a history, so the newest entry of a type counts.
  for (const entry of oldestFirst(entriesOf(at(holder, "conditions")))) {
    const type = stringAt(entry, "type");
    if (type === undefined) continue;
    // A controller that does not track generations writes 0, or nothing.
    const observed = numberAt(entry, "observedGeneration") ?? 0;
    conditions.set(type, {
      type,
      status: truthOf(at(entry, "status")),
      reason: stringAt(entry, "reason"),
      message: stringAt(entry, "message"),
      severity: stringAt(entry, "severity"),
      updated: timeAt(entry, "lastUpdateTime"),
      stale: observed > 0 && observed < generation,
      current: observed > 0 && observed >= generation,
    });
  }
  return conditions;
}

function entriesOf(conditions: unknown): unknown[] {
  if (Array.isArray(conditions)) return conditions;
  if (!isRecord(conditions)) return [];
  return Object.entries(conditions).map(([type, entry]) => (isRecord(entry) ? { type, ...entry } : {}));
}

function oldestFirst(entries: unknown[]): unknown[] {
  if (new Set(entries.map((entry) => at(entry, "type"))).size === entries.length) return entries;
  const time = (entry: unknown) => timeAt(entry, "lastTransitionTime") ?? 0;
  return entries.toSorted((a, b) => time(a) - time(b));
}

/** Whether a condition has this status, for the object's present generation. */
export function conditionIs(
  condition: Condition | undefined,
  status: Condition["status"],
): condition is Known {
  return condition?.status === status && !condition.stale;
}

// Narrower than Condition, so that a false `conditionIs` does not narrow its argument to undefined.
type Known = Condition & { stale: false };

/** A condition as the reason and message of a verdict. */
export function describeCondition({
  type,
  status,
  reason,
  message,
}: Condition): [reason: string, message: string] {
  const detail = message ?? reason;
  // A type may have a prefix, as in `acme.io/Ready`.
  const word = type.replace(/^.*\W(?=\w)/, "");
  const fallback = status === "True" ? word : `Not${word}`;
  return [
    reason && /^\w+$/.test(reason) ? reason : fallback,
    `${type} is ${status}${detail ? `: ${detail}` : ""}`,
  ];
}

/** The verdict on a condition that was written for an older generation. */
export function staleCondition({ type }: Condition): Verdict {
  return inconclusive("StaleStatus", `the ${type} condition is of an older generation`);
}

/** Ready if the condition is True. `whenFalse` is the verdict for False. */
export function requireCondition(
  conditions: Map<string, Condition>,
  type: string,
  whenFalse = pending,
): Verdict {
  const condition = conditions.get(type);
  if (!condition) return pending("NoCondition", `no ${type} condition yet`);
  if (condition.stale) return staleCondition(condition);
  return { True: ready, False: whenFalse, Unknown: pending }[condition.status](
    ...describeCondition(condition),
  );
}

/** A verdict, `stuck` by default, if the condition has a status that it should not have. */
export function failIfCondition(
  conditions: Map<string, Condition>,
  type: string,
  status: Condition["status"],
  verdict = stuck,
): Verdict | undefined {
  const condition = conditions.get(type);
  return conditionIs(condition, status) ? verdict(...describeCondition(condition)) : undefined;
}
