import { type InputIssue, is, messageOf } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { Environment } from "@marcbachmann/cel-js";
import { type KubeObject, stringAt } from "../object.js";
import { checkPreconditions } from "../preconditions.js";
import { failed, inconclusive, pending, ready, stuck, type Verdict } from "../verdict.js";
import { CHECK, onObject, type Predicate } from "./predicate.js";

/** CEL expressions, tried in the order `pending`, `failed`, `stuck`, `ready`. The first true one decides. */
export interface CelCheck {
  ready: string;
  pending?: string;
  stuck?: string;
  failed?: string;
}

const outcomes = { pending, failed, stuck, ready };
const order = ["pending", "failed", "stuck", "ready"] as const;

let loading: Promise<Environment> | undefined;

const environment = () =>
  (loading ??= import("@marcbachmann/cel-js").then(
    ({ Environment }) =>
      new Environment({
        unlistedVariablesAreDyn: true,
        enableOptionalTypes: true,
        homogeneousAggregateLiterals: false,
      }),
  ));

/**
 * Holds when a CEL expression is true. The object is `self`, and its top-level fields, such as `status`, are
 * variables too. An expression that reads a missing field is not true. Rejects with `INVALID_INPUT`.
 */
export async function cel(check: string | CelCheck): Promise<Predicate> {
  is.throwIfInvalid(CHECK, await celIssues(check, ""));
  const sources = typeof check === "string" ? { ready: check } : check;
  const env = await environment();
  const programs = order.flatMap((status) => {
    const source = sources[status];
    return source === undefined ? [] : [{ status, source, run: env.parse(source) }];
  });
  const text = programs.map(({ source }) => source).join("\n");

  function evaluate(object: KubeObject): Verdict {
    const self = withIntegers(object) as Record<string, unknown>;
    const variables = { ...self, self };
    for (const { status, source, run } of programs) {
      let result: unknown;
      try {
        result = run(variables);
      } catch (error) {
        // The other expressions often read fields that are there only while something is wrong.
        if (status !== "ready" && isMissingField(error)) continue;
        // The library's message may quote a value.
        const why = object.kind === "Secret" ? "" : `: ${summaryOf(error)}`;
        return inconclusive("CheckError", `${source} cannot be evaluated${why}`);
      }
      if (result === true)
        return outcomes[status](status === "ready" ? "Met" : "NotMet", `${source} is true`);
      if (result !== false) return inconclusive("CheckError", `${source} does not give a boolean`);
    }
    return pending("NotMet", `${sources.ready} is false`);
  }
  return onObject(sources.ready, (object) => checkPreconditions(object, text) ?? evaluate(object));
}

/** The library takes every number for a double, with which `spec.replicas - 1` has no overload. */
function withIntegers(value: unknown): unknown {
  if (Number.isSafeInteger(value)) return BigInt(value as number);
  if (Array.isArray(value)) return value.map(withIntegers);
  if (value instanceof Date) return value.toISOString();
  if (!isRecord(value)) return value;
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return Object.fromEntries(fields.map(([key, field]) => [key, withIntegers(field)]));
}

const summaryOf = (error: unknown) => stringAt(error, "summary") ?? messageOf(error);

const isMissingField = (error: unknown) =>
  ["no_such_key", "unknown_variable", "index_out_of_bounds"].includes(stringAt(error, "code") ?? "");

export async function celIssues(check: unknown, path: string): Promise<InputIssue[]> {
  const env = await environment();
  const expression = is.refined<string>(is.nonEmptyString, (source) => {
    const { valid, type, error } = env.check(source);
    if (!valid) return `${JSON.stringify(source)} is not valid CEL: ${summaryOf(error)}`;
    return (
      type !== "bool" && type !== "dyn" && `${JSON.stringify(source)} gives ${String(type)}, not a boolean`
    );
  });
  const validators = { ready: expression, pending: expression, stuck: expression, failed: expression };
  return (isRecord(check) ? is.object(validators satisfies is.Validators<CelCheck>, "ready") : expression)(
    check,
    path,
  );
}
