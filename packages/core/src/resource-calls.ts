// How the engine and `checkResource` call the two methods of a resource that have defaults.
import { changedPaths } from "./diff.js";
import { invalidInput, isLongshoreError } from "./error.js";
import type { InputIssue } from "./error-codes.js";
import { joinPath } from "./field-path.js";
import type { CheckContext, Diff, Prior, Resource, ResourceContext } from "./resource.js";
import type { StandardResult } from "./standard-schema.js";
import { isRecord } from "./values.js";

/**
 * Runs a resource's `check`, whether a schema or a function. Its problems come out as `INVALID_INPUT` for `subject`.
 * It is asynchronous only if the check is, since an unchanged run does little else for each resource.
 */
export function runCheck<Input, Checked>(
  resource: Pick<Resource<Input, Checked, unknown>, "check">,
  input: Input,
  subject: string,
  context?: CheckContext,
): Checked | Promise<Checked> {
  // An arktype schema is also a function, so the schema is looked for first.
  if ("~standard" in resource.check) {
    const result = resource.check["~standard"].validate(input);
    return "then" in result ? result.then((late) => valueOf(late, subject)) : valueOf(result, subject);
  }
  try {
    const checked = resource.check(input, context);
    return checked instanceof Promise ? checked.catch((error: unknown) => refuse(error, subject)) : checked;
  } catch (error) {
    return refuse(error, subject);
  }
}

function valueOf<Checked>(result: StandardResult<Checked>, subject: string): Checked {
  if (result.issues) throw invalidInput(subject, issuesOf(result));
  return result.value;
}

function refuse(error: unknown, subject: string): never {
  // A plugin may throw this code with details of its own, or none.
  const details: unknown = isLongshoreError(error, "INVALID_INPUT") ? error.details : undefined;
  if (!isRecord(details) || !Array.isArray(details.issues)) throw error;
  throw invalidInput(subject, details.issues as InputIssue[]);
}

function issuesOf({ issues = [] }: StandardResult<unknown>): InputIssue[] {
  return Array.from(issues, ({ message, path = [] }) => ({
    message,
    path: path.reduce<string>((joined, segment) => {
      const key = typeof segment === "object" ? segment.key : segment;
      return joinPath(joined, typeof key === "number" ? key : String(key));
    }, ""),
  }));
}

const ACTIONS = ["same", "update", "replace"];

/** What a resource's `diff` says, or else the default diff. Without `update`, an update is a replacement. */
export async function runDiff<Checked, Output>(
  resource: Pick<Resource<never, Checked, Output>, "diff" | "update">,
  input: Checked,
  prior: Prior<Checked, Output>,
  context: ResourceContext,
): Promise<Required<Diff>> {
  const diff = await resource.diff?.(input, prior, context);
  if (diff !== undefined && !ACTIONS.includes(diff.action)) {
    const message = 'expected "same", "update" or "replace"';
    throw invalidInput("what diff returned", [{ path: "action", message }]);
  }
  const paths = diff?.action === "same" ? [] : (diff?.paths ?? changedPaths(prior.input, input));
  const action = diff?.action ?? (paths.length === 0 ? "same" : "update");
  return {
    action: action === "update" && !resource.update ? "replace" : action,
    paths,
    deleteFirst: diff?.deleteFirst ?? false,
    recreates: action === "update" && diff?.recreates === true,
  };
}
