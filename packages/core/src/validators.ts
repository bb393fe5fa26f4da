// Exported as `is`: validators for options and inputs, so that a mistake is refused in the same words everywhere.
import { type Duration, parseDuration } from "./duration.js";
import { invalidInput } from "./error.js";
import type { InputIssue } from "./error-codes.js";
import { joinPath } from "./field-path.js";
import { reveal } from "./secret.js";
import { isRecord } from "./values.js";

/** Gives every problem with a value. Messages never quote the value, which may be a secret. */
export type Validator = (value: unknown, path: string) => InputIssue[];

/** A validator for each property of `T`, so that a new option cannot be forgotten. */
export type Validators<T> = Record<keyof T, Validator>;

export { data } from "./user-data.js";

/** A validator from a test. `expected` completes the message "expected …". */
export const rule =
  (test: (value: unknown) => boolean, expected: string): Validator =>
  (value, path) =>
    test(value) ? [] : [{ path, message: `expected ${expected}` }];

export const anything: Validator = () => [];
export const nonEmptyString = rule(
  (value) => typeof value === "string" && value !== "",
  "a non-empty string",
);
export const string = rule((value) => typeof value === "string", "a string");
export const boolean = rule((value) => typeof value === "boolean", "true or false");
export const integer = rule(Number.isSafeInteger, "an integer");
export const positiveInteger = rule(
  (value) => Number.isSafeInteger(value) && Number(value) >= 1,
  "a positive integer",
);
export const nonNegativeInteger = rule(
  (value) => Number.isSafeInteger(value) && Number(value) >= 0,
  "a non-negative integer",
);
export const func = rule((value) => typeof value === "function", "a function");
export const anyObject = rule(isRecord, "an object");
export const duration = rule(isDuration, 'milliseconds, or a duration such as "1m30s"');

export const stringOrSecret = rule(
  (value) => typeof reveal(value) === "string",
  "a string or a secret() of one",
);
export const signal = rule((value) => hasMethods(value, "addEventListener"), "an AbortSignal");
export const clock = rule((value) => hasMethods(value, "now", "sleep"), "a Clock");

export const oneOf = (...values: unknown[]) =>
  rule((value) => values.includes(value), `one of ${values.join(", ")}`);

export const hasMethods = (value: unknown, ...names: string[]): boolean =>
  isRecord(value) && names.every((name) => typeof value[name] === "function");

export const arrayOf =
  (item: Validator): Validator =>
  (value, path) =>
    Array.isArray(value)
      ? Array.from(value).flatMap((entry, index) => item(entry, joinPath(path, index)))
      : [{ path, message: "expected an array" }];

export const oneOrMany =
  (item: Validator): Validator =>
  (value, path) =>
    (Array.isArray(value) ? arrayOf(item) : item)(value, path);

export const recordOf =
  (item: Validator): Validator =>
  (value, path) =>
    isRecord(value)
      ? Object.entries(value).flatMap(([key, entry]) => item(entry, joinPath(path, key)))
      : anyObject(value, path);

export const labels = recordOf(string);

/** An object with only these properties. Each is optional unless `required` names it. */
export const object =
  (validators: Record<string, Validator>, ...required: string[]): Validator =>
  (value, path) => {
    if (!isRecord(value)) return anyObject(value, path);
    // Plain loops, since this runs for every request, wait and resource.
    const issues: InputIssue[] = [];
    for (const key of required)
      if (value[key] === undefined) issues.push({ path: joinPath(path, key), message: "is required" });
    for (const key of Object.keys(value)) {
      if (!Object.hasOwn(validators, key))
        issues.push({ path: joinPath(path, key), message: unknownKey(key, Object.keys(validators)) });
      else if (value[key] !== undefined)
        for (const issue of (validators[key] as Validator)(value[key], joinPath(path, key)))
          issues.push(issue);
    }
    return issues;
  };

/** Adds a check that runs only on a value that `validator` accepts. It returns a message, or false. */
export const refined =
  // eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- names what the validator has proved
    <T>(validator: Validator, problem: (value: T) => string | false): Validator =>
    (value, path) => {
      const issues = validator(value, path);
      const message = issues.length === 0 && problem(value as T);
      return message ? [{ path, message }] : issues;
    };

/** Throws `INVALID_INPUT` if there are any issues. */
export function throwIfInvalid(subject: string, issues: readonly InputIssue[]): void {
  if (issues.length > 0) throw invalidInput(subject, issues);
}

/** Throws `INVALID_INPUT` unless the validator accepts `value`. */
export function assert(subject: string, value: unknown, validator: Validator): void {
  throwIfInvalid(subject, validator(value, ""));
}

function unknownKey(key: string, known: string[]): string {
  const near = known.find((other) => isNear(key.toLowerCase(), other.toLowerCase()));
  return `unknown option; ${near ? `did you mean ${near}?` : `expected one of ${known.join(", ")}`}`;
}

/** Whether the words differ by one typo: a letter dropped, added, changed, or swapped with the next. */
function isNear(a: string, b: string): boolean {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  const sameAfter = (inA: number, inB: number) => a.slice(at + inA) === b.slice(at + inB);
  const swapped = a[at] === b[at + 1] && a[at + 1] === b[at] && sameAfter(2, 2);
  return swapped || sameAfter(1, 1) || sameAfter(0, 1) || sameAfter(1, 0);
}

function isDuration(value: unknown): boolean {
  try {
    return parseDuration(value as Duration) >= 0;
  } catch {
    return false;
  }
}
