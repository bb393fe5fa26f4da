import type { ErrorCode, ErrorDetails, InputIssue } from "./error-codes.js";
import { isPlainObject, isRecord } from "./values.js";

const brand = Symbol.for("longshore.error");

/** What an error carries beside its code and message. */
export interface LongshoreErrorOptions<Details = unknown> {
  /** The thing concerned: an image, a host, an object, a resource. */
  subject?: string;
  /** Whether the same call may succeed later with nothing changed by the caller. Default: false. */
  retryable?: boolean;
  cause?: unknown;
  /** Data for programs. Its shape is fixed for each code. */
  details?: Details;
}

/** The one error that Longshore throws. `code` is stable; `message` is for people, and says what to do next. */
export class LongshoreError<Details = unknown> extends Error {
  override readonly name: string = "LongshoreError";
  readonly code: ErrorCode;
  readonly subject: string | undefined;
  readonly retryable: boolean;
  readonly details: Details;

  constructor(code: ErrorCode, message: string, options: LongshoreErrorOptions<Details> = {}) {
    super(message, options.cause === undefined ? undefined : { cause: options.cause });
    this.code = code;
    this.subject = options.subject;
    this.retryable = options.retryable ?? false;
    this.details = options.details as Details;
    Object.defineProperty(this, brand, { value: true });
  }

  /** `instanceof` also holds for an error from another installed copy of this package. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    if (this !== LongshoreError) return Function.prototype[Symbol.hasInstance].call(this, value);
    return typeof value === "object" && value !== null && brand in value;
  }
}

/** Whether `value` is a Longshore error, and has `code` if one is given. The code gives `details` its type. */
export function isLongshoreError<Code extends ErrorCode>(
  value: unknown,
  code?: Code,
): value is LongshoreError<Code extends keyof ErrorDetails ? ErrorDetails[Code] : unknown> & { code: Code } {
  return value instanceof LongshoreError && (code === undefined || value.code === code);
}

/** The error for bad input, listing every problem. A resource's `check` throws it. */
export function invalidInput(
  subject: string,
  issues: readonly InputIssue[],
): LongshoreError<{ issues: readonly InputIssue[] }> {
  const lines = issues.map(({ path, message }) => (path ? `${path}: ${message}` : message));
  const list = lines.length === 1 ? ` ${lines.join("")}` : lines.map((line) => `\n  - ${line}`).join("");
  return new LongshoreError("INVALID_INPUT", `Invalid input for ${subject}:${list}`, {
    subject,
    details: { issues: [...issues] },
  });
}

/** The message of whatever was thrown. */
export function messageOf(error: unknown): string {
  // A connection that failed on every address of a host is an AggregateError with no message.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join("; ");
  // Some libraries reject with plain objects, and one without a prototype cannot be made a string.
  if (isRecord(error) && typeof error.message === "string") return error.message;
  return isPlainObject(error) ? "An object with no message was thrown." : String(error);
}

/** The `code` of whatever was thrown, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return isRecord(error) && typeof error.code === "string" ? error.code : undefined;
}

/** What an aborted call rejects with: the signal's reason if it is one of ours, such as a deadline's, else `ABORTED`. */
export function abortError(signal: AbortSignal): LongshoreError {
  const reason: unknown = signal.reason;
  if (isLongshoreError(reason)) return reason;
  return new LongshoreError("ABORTED", `Cancelled: ${messageOf(reason)}`, { cause: reason });
}

/** Throws {@link abortError} if the signal has fired. */
export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw abortError(signal);
}

/** A `catch` handler that gives undefined for errors with one of `codes`, and rethrows all others. */
export function ignoreCodes(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!codes.includes(codeOf(error) ?? "")) throw error;
  };
}
