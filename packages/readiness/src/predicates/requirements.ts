import { type InputIssue, is, type Json } from "@longshore/core";
import { canonicalJson, isRecord, joinPath } from "@longshore/core/internal";
import { compileJsonPath, jsonPathError } from "../json-path.js";
import type { KubeObject } from "../object.js";
import { checkPreconditions } from "../preconditions.js";
import { inconclusive, pending, ready, type Verdict } from "../verdict.js";
import { all } from "./logic.js";
import { CHECK, onObject, type Predicate } from "./predicate.js";

/** A requirement on the values at a JSONPath. Comparison is deep and typed, so `1` is not `"1"`. */
export type Requirement = { path: string } & (
  | { operator: "exists" | "!" }
  | { operator?: "=" | "==" | "!="; value: Json }
  | { operator: "in" | "notin"; values: readonly Json[] }
);

/** What each operator takes. */
const operands = new Map<unknown, "value" | "values" | undefined>([
  ["exists", undefined],
  ["!", undefined],
  ["=", "value"],
  ["==", "value"],
  ["!=", "value"],
  ["in", "values"],
  ["notin", "values"],
]);

/**
 * Holds when every requirement does, for every value that its path matches. A missing field meets only `!`.
 * Rejects with `INVALID_INPUT`.
 */
export async function requirements(list: readonly Requirement[]): Promise<Predicate> {
  is.throwIfInvalid(CHECK, await requirementsIssues(list, ""));
  const parts = await Promise.all(list.map(compile));
  return { ...all(...parts), description: parts.map(({ description }) => description).join(" and ") };
}

async function compile(requirement: Requirement): Promise<Predicate> {
  const { path, operator = "=" } = requirement;
  const query = await compileJsonPath(path);
  const { value, values } = requirement as { value?: Json; values?: Json[] };
  const listed = new Set((values ?? [value]).map(canonicalJson));
  const wanted = operator !== "!=" && operator !== "notin";

  function evaluate(object: KubeObject): Verdict {
    // To Kubernetes, a null field is an unset one.
    const matches = query(object).filter((match) => match !== null || listed.has("null"));
    const isSet = matches.length > 0;
    const presence = `${path} is ${isSet ? "set" : "not set"}`;
    if (operator === "exists" || operator === "!")
      return isSet === (operator === "exists") ? ready("Met", presence) : pending("NotMet", presence);
    if (!isSet) return inconclusive("NotMet", presence);
    const texts = matches.map(canonicalJson);
    const odd = texts.find((text) => listed.has(text) !== wanted);
    const show = (text = "") => (object.kind === "Secret" ? "(hidden)" : shorten(text));
    if (odd === undefined) return ready("Met", `${path} is ${show(texts[0])}`);
    const list = show([...listed].join(" or "));
    return pending("NotMet", `${path} is ${show(odd)}, ${wanted ? "not" : "and must not be"} ${list}`);
  }

  // The values stay out of the description, which cannot know whether it will be used on a Secret.
  const description = operator === "!" ? `no ${path}` : `a requirement on ${path}`;
  return onObject(description, (object) => checkPreconditions(object, path) ?? evaluate(object));
}

const shorten = (text: string) => (text.length > 120 ? `${text.slice(0, 119)}…` : text);

export async function requirementsIssues(list: unknown, path: string): Promise<InputIssue[]> {
  if (!Array.isArray(list) || list.length === 0)
    return [{ path, message: "expected a list of at least one requirement" }];
  return (await Promise.all(Array.from(list, (item, index) => issuesOf(item, joinPath(path, index))))).flat();
}

const requirementValidator = is.object(
  {
    path: is.nonEmptyString,
    operator: is.oneOf(...operands.keys()),
    value: is.anything,
    values: is.rule((values) => Array.isArray(values) && values.length > 0, "a list of at least one value"),
  },
  "path",
);

async function issuesOf(requirement: unknown, path: string): Promise<InputIssue[]> {
  const issues = requirementValidator(requirement, path);
  if (!isRecord(requirement)) return issues;
  const report = (key: string, message: string) => issues.push({ path: joinPath(path, key), message });

  const { path: jsonPath, operator = "=" } = requirement;
  const syntax = typeof jsonPath === "string" && jsonPath !== "" && (await jsonPathError(jsonPath));
  if (syntax) report("path", syntax);
  if (typeof operator !== "string" || !operands.has(operator)) return issues;
  for (const key of ["value", "values"]) {
    const needed = operands.get(operator) === key;
    if (needed !== (requirement[key] !== undefined))
      report(key, `${needed ? "required for" : "not taken by"} the operator "${operator}"`);
  }
  return issues;
}
