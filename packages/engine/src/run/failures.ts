import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { plural } from "@longshore/core/internal";
import type { Failure, FailureDetails } from "../results.js";
import type { Run } from "./run.js";

/** Notes a failure. The run goes on to finish what is in flight. */
export function fail(run: Run, address: string, error: unknown): void {
  run.failures.push({ address, error });
  run.emit?.({
    type: "stack.failed",
    level: "warning",
    subject: address,
    message: describe({ address, error }),
    error,
  });
}

function describe({ address, error }: Failure): string {
  const message = messageOf(error);
  if (address === undefined) return `The program threw: ${message}`;
  return message.includes(address) ? message : `${address}: ${message}`;
}

const LISTED = 20;

/** One error for all that went wrong. It is retryable if each failure is; an error that does not say counts as such. */
export function stackFailed(stack: string, details: FailureDetails): LongshoreError<FailureDetails> {
  const errors = details.failures.map(({ error }) => error);
  const lines = details.failures.slice(0, LISTED).map(describe);
  if (errors.length > LISTED) lines.push(`and ${errors.length - LISTED} more`);
  const list = lines.map((line) => `\n  - ${line.replaceAll("\n", "\n    ")}`).join("");
  const message =
    errors.length === 1 ? `. ${lines.join("")}` : ` with ${plural(errors.length, "error")}:${list}`;
  return new LongshoreError("STACK_FAILED", `Stack "${stack}" failed${message}`, {
    subject: stack,
    retryable: errors.every((error) => !isLongshoreError(error) || error.retryable),
    cause: errors.length === 1 ? errors[0] : new AggregateError(errors),
    details: { ...details, failures: [...details.failures] },
  });
}
