import { isLongshoreError, LongshoreError } from "@longshore/core";
import { plural } from "@longshore/core/internal";

const SHOWN = 10;

/** Lines for an error's message, cut to a length that people read. */
export function bulleted(lines: readonly string[]): string {
  const more = lines.length > SHOWN ? [`and ${lines.length - SHOWN} more`] : [];
  return [...lines.slice(0, SHOWN), ...more].map((line) => `\n  - ${line}`).join("");
}

/** Throws the failures of many objects as one error, with the code of the first. */
export function throwAll(errors: readonly LongshoreError[]): void {
  const [first, second] = errors;
  if (!first) return;
  if (!second) throw first;
  const message = `${plural(errors.length, "object")} failed:${bulleted(errors.map((error) => error.message))}`;
  const { code, subject, details } = first;
  throw new LongshoreError(code, message, {
    subject,
    details,
    retryable: errors.every((error) => error.retryable),
  });
}

/** Adds what was being waited for to a deadline's error, which knows only the checkpoint. */
export function explainTimeout(error: unknown, waitingFor: string | undefined): unknown {
  if (!isLongshoreError(error, "TIMEOUT") || !waitingFor) return error;
  const { subject, retryable, details } = error;
  return new LongshoreError("TIMEOUT", `${error.message} ${waitingFor}`, { subject, retryable, details });
}

/** A timeout with what the user can do about it, on a line of its own. Any other error is returned as it is. */
export function withTimeoutAdvice(error: unknown, advice: string): unknown {
  if (!isLongshoreError(error, "TIMEOUT")) return error;
  const { subject, retryable, details, cause } = error;
  return new LongshoreError("TIMEOUT", `${error.message}\n${advice}`, { subject, retryable, details, cause });
}

/** A timeout with the setting that skips its wait. */
export const withSkipAdvice = (error: unknown, setting: string): unknown =>
  withTimeoutAdvice(error, `To skip this wait, set ${setting}.`);
