import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";

/** An error to throw when only a new spec can help. The object becomes `Stalled`, and is not tried again until it is edited. */
export function terminal(cause: unknown): LongshoreError {
  if (isLongshoreError(cause, "OPERATOR_TERMINAL")) return cause;
  return new LongshoreError(
    "OPERATOR_TERMINAL",
    messageOf(cause),
    typeof cause === "string" ? {} : { cause },
  );
}

/** The errors behind a failed run. */
export function causesOf(error: unknown): unknown[] {
  if (!isLongshoreError(error, "STACK_FAILED")) return [error];
  return error.details.failures.map((failure) => failure.error);
}

/** Other errors that are not `retryable`, such as a missing permission, are fixed outside the spec, so they are retried. */
export const isTerminal = (error: unknown): boolean =>
  causesOf(error).every(
    (cause) => isLongshoreError(cause, "OPERATOR_TERMINAL") || isLongshoreError(cause, "INVALID_INPUT"),
  );
