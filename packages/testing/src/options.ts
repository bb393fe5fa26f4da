import { is, type LongshoreEvent } from "@longshore/core";

/** The options that every `start…` function takes. */
export interface StartOptions {
  /** Cancels the start. It has no effect on a server that has started. */
  signal?: AbortSignal;
  /** Called while programs are being installed. Default: a line on standard error for each event. */
  onEvent?: (event: ProgramEvent) => void;
}

/** The validators of {@link StartOptions}, to spread into those of a server. */
export const START_OPTIONS = { signal: is.signal, onEvent: is.func } satisfies is.Validators<StartOptions>;

/** The shape of a list of strings, of which any may be empty: a command's words, or a file's lines. */
export const strings = is.arrayOf(is.rule((value) => typeof value === "string", "a string"));

/** Progress in filling the cache of programs. The subject is a package and its version. */
export interface ProgramEvent extends LongshoreEvent {
  type: "testing.installing" | "testing.waiting" | "testing.progress" | "testing.installed";
}

/** Sends an event about the package being installed. */
export type ReportProgress = (
  type: ProgramEvent["type"],
  message: string,
  transfer?: ProgramEvent["transfer"],
) => void;

/** A first run downloads for a while, and a test run that says nothing meanwhile looks hung. */
export function printEvent({ message }: ProgramEvent): void {
  process.stderr.write(`longshore: ${message}\n`);
}
