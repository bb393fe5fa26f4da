import { is } from "@longshore/core";
import { assess } from "../assess.js";
import { type Condition, describeCondition, conditionsOf, staleCondition, truthOf } from "../conditions.js";
import { staleStatus, terminating } from "../preconditions.js";
import { inconclusive, pending, ready } from "../verdict.js";
import { CHECK, onObject, type Predicate } from "./predicate.js";

/** An entry of `status.conditions` to wait for. */
export interface ConditionCheck {
  type: string;
  /** Default: `True`. */
  status?: "True" | "False" | "Unknown" | boolean;
  /** Default: any reason. */
  reason?: string | null;
}

/**
 * Holds when the object has this condition for its present generation. A string is written as for kubectl: `Ready`
 * or `Ready=False`. It is `failed` once the object has failed without it. Throws `INVALID_INPUT`.
 */
export function condition(check: string | ConditionCheck): Predicate {
  is.assert(CHECK, check, conditionValidator);
  const { type, status: given, reason } = parseCondition(check) as ConditionCheck;
  const status = truthOf(given ?? true);
  const description = `condition ${type}=${status}${reason ? ` with reason ${reason}` : ""}`;

  return onObject(description, (object, options) => {
    const conditions = conditionsOf(object);
    const found = find(conditions, type);
    const untrusted = terminating(object) ?? (found?.current ? undefined : staleStatus(object));
    if (untrusted) return untrusted;
    if (found?.stale) return staleCondition(found);
    if (found?.status === status && (!reason || found.reason === reason))
      return ready(...describeCondition(found));

    // A Job that has failed will never be Complete.
    const overall = assess(object, options);
    if (overall.status === "failed") return overall;
    if (found) return pending(...describeCondition(found));
    const others = [...conditions.keys()].join(", ");
    return others
      ? pending("NoCondition", `no ${type} condition yet, only ${others}`)
      : inconclusive("NoCondition", `no ${type} condition yet`);
  });
}

/** kubectl ignores case, and people are used to writing `available`. */
function find(conditions: Map<string, Condition>, type: string): Condition | undefined {
  const lower = type.toLowerCase();
  return conditions.get(type) ?? [...conditions.values()].find((found) => found.type.toLowerCase() === lower);
}

function parseCondition(check: unknown): unknown {
  if (typeof check !== "string") return check;
  const [type, ...status] = check.split("=");
  return { type, status: status.length > 0 ? status.join("=") : undefined };
}

const parsedValidator = is.object(
  {
    type: is.rule((type) => typeof type === "string" && /^\S(.*\S)?$/.test(type), 'a type such as "Ready"'),
    status: is.rule(
      (status) =>
        typeof status === "boolean" || (typeof status === "string" && /^(true|false|unknown)$/i.test(status)),
      "True, False or Unknown",
    ),
    reason: is.rule((reason) => reason === null || typeof reason === "string", "a string"),
  } satisfies is.Validators<ConditionCheck>,
  "type",
);

export const conditionValidator: is.Validator = (check, path) => parsedValidator(parseCondition(check), path);
