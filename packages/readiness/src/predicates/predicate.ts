import { invalidInput, messageOf } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import { type AssessOptions, assess } from "../assess.js";
import type { KubeObject } from "../object.js";
import { notFound, terminating } from "../preconditions.js";
import * as verdicts from "../verdict.js";
import type { Verdict } from "../verdict.js";

/** Something to wait for. It is not itself a function, so that a verdict cannot pass for `true` in an `if`. */
export interface Predicate {
  /** What is asked for, such as `condition Ready=True`. */
  readonly description: string;
  /** `ready` if it holds. Undefined stands for an object that does not exist. It never throws. */
  // eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- admits literals with more fields
  assess<T extends KubeObject>(object: T | undefined, options?: AssessOptions): Verdict;
}

/** A test of the caller's own. It gets only objects that exist, and one that throws is `pending`. */
export type PredicateFunction<T extends KubeObject = KubeObject> = (
  object: T,
) => boolean | undefined | Verdict;

/** The subject of the error for a bad check. */
export const CHECK = "a readiness check";

/** Holds when {@link assess} says `ready`. */
export const ready: Predicate = { description: "ready", assess };

/** Holds for an object that exists and is not being deleted. */
export const exists: Predicate = {
  description: "exists",
  assess: (object) =>
    isRecord(object)
      ? (terminating(object) ?? verdicts.ready("Exists", "exists"))
      : verdicts.pending("NotFound", "does not exist"),
};

/** Holds once the object is gone. */
export const absent: Predicate = {
  description: "absent",
  assess(object) {
    if (!isRecord(object)) return verdicts.ready("Absent", "does not exist");
    return terminating(object) ?? verdicts.pending("Exists", "still exists");
  },
};

/** A predicate that is inconclusive for a missing object, and for one on which `evaluate` throws. */
export function onObject(
  description: string,
  evaluate: (object: KubeObject, options?: AssessOptions) => Verdict,
): Predicate {
  return {
    description,
    assess(object, options) {
      try {
        return isRecord(object) ? evaluate(object, options) : notFound();
      } catch (error) {
        return verdicts.inconclusive("CheckError", `${description} threw: ${messageOf(error)}`);
      }
    },
  };
}

export function isPredicate(value: unknown): value is Predicate {
  return isRecord(value) && typeof value.assess === "function";
}

export function toPredicate<T extends KubeObject>(given: Predicate | PredicateFunction<T>): Predicate {
  if (isPredicate(given)) return given;
  if (typeof given !== "function") {
    const message =
      "expected a predicate or a function. Await cel() and requirements(), and give JSON to compileCheck()";
    throw invalidInput("a predicate", [{ path: "", message }]);
  }
  const description = "the given function";
  return onObject(description, (object) => {
    const result: unknown = given(object as T);
    if (verdicts.isVerdict(result)) return result;
    if (result === true) return verdicts.ready("Met", `${description} returned true`);
    if (result === false) return verdicts.pending("NotMet", `${description} returned false`);
    // Optional chaining on a field that is not there yet.
    if (result === undefined) return verdicts.inconclusive("NotMet", `${description} returned undefined`);
    // A promise is truthy whatever it settles to, and its rejection must not end the process.
    if (result instanceof Promise) result.catch(() => undefined);
    return {
      ...verdicts.failed("CheckError", `${description} must return a boolean or a verdict, and not be async`),
      inconclusive: true,
    };
  });
}
