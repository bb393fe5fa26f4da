import { isLongshoreError, messageOf } from "@longshore/core";
import { codeOf } from "@longshore/core/internal";
import type { Display } from "./display.js";

/** One JSON value a line on standard output. What the program itself prints goes to standard error. */
export function jsonDisplay(): Display {
  const { write, close } = reserveStdout();
  const print = (value: unknown) => void write(`${toJson(value)}\n`);

  return {
    begin: () => undefined,
    event: print,
    report(report) {
      if (report.command === "outputs") print(report.outputs ?? null);
      else if (report.command === "state") print(report.resources);
      else if (report.command === "export") print(report.state);
      else print({ type: "result", ...report });
    },
    notice: (message) => print({ type: "notice", message }),
    error: (error) =>
      print({ type: "error", error: error instanceof Error ? error : new Error(String(error)) }),
    close,
  };
}

/** Sends whatever else is written to standard output to standard error, until it is closed. */
export function reserveStdout(): { write: (text: string) => unknown; close: () => void } {
  const { stdout, stderr } = process;
  const write = stdout.write.bind(stdout);
  stdout.write = stderr.write.bind(stderr);
  return { write, close: () => void (stdout.write = write) };
}

/** JSON for anything that an event or a stack's outputs may hold. A secret masks itself. */
export function toJson(value: unknown, indent?: number): string {
  const parents: unknown[] = [];
  function replace(this: Record<string, unknown>, key: string, item: unknown): unknown {
    // The original, since a Buffer's toJSON has already run.
    const original = this[key];
    if (original instanceof Uint8Array) return Buffer.from(original).toString("base64");
    if (typeof item === "bigint") return String(item);
    if (typeof item !== "object" || item === null) return item;
    parents.length = parents.lastIndexOf(this) + 1;
    if (parents.includes(item)) return "[cycle]";
    const shown = item instanceof Error ? describe(item) : item;
    parents.push(item, shown);
    return shown;
  }
  return JSON.stringify(value, replace, indent);
}

function describe(error: Error): object {
  const plain = { code: codeOf(error), message: messageOf(error) };
  if (!isLongshoreError(error)) return plain;
  return { ...plain, subject: error.subject, retryable: error.retryable, details: error.details };
}
