import { expect, test, vi } from "vitest";
import { messageOf, invalidInput, isLongshoreError, LongshoreError } from "./error.js";

test("an error carries its code, subject, cause and details, and is not retryable unless it says so", () => {
  const cause = new Error("inner");
  const error = new LongshoreError("X", "Broken.", { subject: "web", cause, details: { n: 1 } });
  expect(error).toMatchObject({ code: "X", subject: "web", retryable: false, cause, details: { n: 1 } });
  expect(error.stack).toMatch(/^LongshoreError: Broken\.\n\s+at .*error\.test/);
});

test("errors from another copy of the package are recognised, and look-alikes are not", async () => {
  vi.resetModules();
  const other = await import("./error.js");
  expect(other.LongshoreError).not.toBe(LongshoreError);
  const foreign = new other.LongshoreError("X", "Broken.");

  expect(foreign).toBeInstanceOf(LongshoreError);
  expect([isLongshoreError(foreign, "X"), isLongshoreError(foreign, "Y")]).toEqual([true, false]);
  expect(isLongshoreError(Object.assign(new Error(), { code: "X" }))).toBe(false);
  expect(isLongshoreError(null)).toBe(false);
});

test("a subclass matches only its own instances", () => {
  class DnsError extends LongshoreError {}
  expect(new DnsError("DNS", "")).toBeInstanceOf(LongshoreError);
  expect(new DnsError("DNS", "")).toBeInstanceOf(DnsError);
  expect(new LongshoreError("X", "")).not.toBeInstanceOf(DnsError);
});

test("bad input is reported with every problem and its path", () => {
  const port = { path: "connection.port", message: "must be a number" };
  expect(invalidInput("ssh.file", [port]).message).toBe(
    "Invalid input for ssh.file: connection.port: must be a number",
  );
  const issues = [port, { path: "", message: "give source or content" }];
  expect(invalidInput("ssh.file", issues)).toMatchObject({
    code: "INVALID_INPUT",
    message: "Invalid input for ssh.file:\n  - connection.port: must be a number\n  - give source or content",
    details: { issues },
  });
});

test.for([
  [new Error("down"), "down"],
  ["down", "down"],
  [{ status: 503, message: "down" }, "down"],
  [new AggregateError([new Error("a"), new Error("b")]), "a; b"],
  [Object.create(null), "An object with no message was thrown."],
  [undefined, "undefined"],
])("whatever is thrown has a message (%#)", ([thrown, message]) => {
  expect(messageOf(thrown)).toBe(message);
});
