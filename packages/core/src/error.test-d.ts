import { expectTypeOf } from "vitest";
import { type ErrorCode, type InputIssue, isLongshoreError, LongshoreError } from "./index.js";

declare const error: unknown;

// A code gives `details` its type.
if (isLongshoreError(error, "INVALID_INPUT"))
  expectTypeOf(error.details.issues).toEqualTypeOf<InputIssue[]>();
if (isLongshoreError(error, "SSH_COMMAND_FAILED")) {
  expectTypeOf(error.code).toEqualTypeOf<"SSH_COMMAND_FAILED">();
  expectTypeOf(error.details.exitCode).toEqualTypeOf<number | null>();
  // @ts-expect-error: that belongs to another code
  void error.details.holder;
}

// A plugin's own code, any string and no code at all promise nothing.
declare const anyCode: string;
if (isLongshoreError(error, "DNS_NO_ZONE")) expectTypeOf(error.details).toBeUnknown();
if (isLongshoreError(error, anyCode)) expectTypeOf(error.details).toBeUnknown();
if (isLongshoreError(error)) expectTypeOf(error.details).toBeUnknown();
expectTypeOf(new LongshoreError(anyCode, "").code).toExtend<string>();

// The known codes are not absorbed by `string`, so an editor offers them.
expectTypeOf<Extract<ErrorCode, `CLI_U${string}`>>().toEqualTypeOf<"CLI_USAGE" | "CLI_UNCAUGHT">();

// Ruling out one code leaves an error that may have another.
declare const ours: LongshoreError;
if (!isLongshoreError(ours, "TIMEOUT")) expectTypeOf(ours).toEqualTypeOf<LongshoreError>();

// Programs from before `details` had a type assert their own.
if (isLongshoreError(error, "STATE_LOCKED")) void (error.details as Record<string, unknown>);
if (isLongshoreError(error, "INVALID_INPUT")) void (error.details as { issues: { path: string }[] });
if (isLongshoreError(error, "STACK_FAILED"))
  void (error.details as { failures: { address: string; error: LongshoreError }[] });
