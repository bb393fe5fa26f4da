import { type InputIssue, is } from "@longshore/core";
import { isRecord, joinPath } from "@longshore/core/internal";
import type { KubeObject } from "../object.js";
import { type CelCheck, cel, celIssues } from "./cel.js";
import { type ConditionCheck, condition, conditionValidator } from "./condition.js";
import { all, any, not } from "./logic.js";
import {
  absent,
  CHECK,
  exists,
  isPredicate,
  type Predicate,
  type PredicateFunction,
  ready,
  toPredicate,
} from "./predicate.js";
import { type Requirement, requirements, requirementsIssues } from "./requirements.js";

/** A check as plain JSON, to store or to carry in a custom resource. An object has exactly one of the keys. */
export type JsonCheck =
  | "ready"
  | "exists"
  | "absent"
  | { condition: string | ConditionCheck }
  | { requirements: readonly Requirement[] }
  | { cel: string | CelCheck }
  | { all: readonly JsonCheck[] }
  | { any: readonly JsonCheck[] }
  | { not: JsonCheck };

/** Anything that says what to wait for: JSON, a predicate, a function, or a mix of them. */
export type Check<T extends KubeObject = KubeObject> =
  | JsonCheck
  | Predicate
  | PredicateFunction<T>
  | { all: readonly Check<T>[] }
  | { any: readonly Check<T>[] }
  | { not: Check<T> };

const named = { ready, exists, absent };
const forms = ["condition", "requirements", "cel", "all", "any", "not"];
const knownForms = is.object(Object.fromEntries(forms.map((form) => [form, is.anything])));
const MAX_DEPTH = 32;

/**
 * Makes a predicate of any check, loading CEL and JSONPath only if the check uses them. Rejects with
 * `INVALID_INPUT`, listing every issue with its path.
 */
export async function compileCheck<T extends KubeObject = KubeObject>(check: Check<T>): Promise<Predicate> {
  is.throwIfInvalid(CHECK, await checkIssues(check));
  return compile(check);
}

async function compile<T extends KubeObject>(check: Check<T>): Promise<Predicate> {
  if (typeof check === "string") return named[check];
  if (typeof check === "function" || isPredicate(check)) return toPredicate(check);
  if ("condition" in check) return condition(check.condition);
  if ("requirements" in check) return requirements(check.requirements);
  if ("cel" in check) return cel(check.cel);
  if ("not" in check) return not(await compile(check.not));
  const parts: readonly Check<T>[] = "all" in check ? check.all : check.any;
  return ("all" in check ? all : any)(...(await Promise.all(parts.map(compile))));
}

/** Every validation issue of a check, with paths under `path`, for a caller that validates a larger input. */
export function checkIssues(check: unknown, path = ""): Promise<InputIssue[]> {
  return issuesOf(check, path, 0);
}

async function issuesOf(check: unknown, path: string, depth: number): Promise<InputIssue[]> {
  if (typeof check === "function" || isPredicate(check)) return [];
  if (typeof check === "string" && Object.hasOwn(named, check)) return [];
  if (depth > MAX_DEPTH) return [{ path, message: `checks may be nested only ${MAX_DEPTH} deep` }];
  if (check instanceof Promise) return [{ path, message: "got a promise; await it first" }];
  const [entry, second] = isRecord(check) ? Object.entries(check) : [];
  if (!entry)
    return [
      { path, message: `expected "ready", "exists", "absent", or an object with one of ${forms.join(", ")}` },
    ];
  const unknown = knownForms(check, path);
  if (unknown.length > 0) return unknown;
  const [form, value] = entry;
  if (second) return [{ path, message: `has both ${form} and ${second[0]}; put each in an entry of "all"` }];

  const inner = joinPath(path, form);
  if (form === "condition") return conditionValidator(value, inner);
  if (form === "requirements") return requirementsIssues(value, inner);
  if (form === "cel") return celIssues(value, inner);
  if (form === "not") return issuesOf(value, inner, depth + 1);
  if (!Array.isArray(value) || value.length === 0)
    return [{ path: inner, message: "expected a list of at least one check" }];
  const parts = Array.from(value, (part, index) => issuesOf(part, joinPath(inner, index), depth + 1));
  return (await Promise.all(parts)).flat();
}
