import { constants } from "node:os";
import { createRedactor, LongshoreError, messageOf } from "@longshore/core";
import { throwIfAborted } from "@longshore/core/internal";
import { type CommandGroup, type Invocation, parseCommandLine } from "./command-line.js";
import { runCommand } from "./commands.js";
import type { Display } from "./display/display.js";
import { jsonDisplay } from "./display/json.js";
import { markdownDisplay } from "./display/markdown.js";
import { textDisplay } from "./display/text.js";
import { exitCodeOf } from "./exit-codes.js";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
// A wrapper such as npx passes on the Ctrl-C that the terminal has already delivered.
const ECHO_MS = 300;
// How long something that the user's file left open may keep the process from ending.
const LINGER_MS = 500;

/**
 * Runs the `longshore` command as this process: it handles signals, prints, and sets the exit code, with which
 * the process then ends. `argv` is what follows the command's name.
 */
export function runCli(argv?: readonly string[]): Promise<void> {
  return runCliWith([], argv);
}

/** {@link runCli} with more commands, from packages that this one does not know. */
export async function runCliWith(
  groups: readonly CommandGroup[],
  argv: readonly string[] = process.argv.slice(2),
): Promise<void> {
  const streams = [process.stdout, process.stderr];
  // A reader that has gone, as in `| head`, must not kill a run halfway.
  for (const stream of streams) stream.on("error", () => undefined);
  const parsed = await parseCommandLine(argv, groups);
  process.exitCode = typeof parsed === "number" ? parsed : await supervise(parsed);
  await Promise.all(streams.map((stream) => new Promise((flushed) => stream.write("", flushed))));
  setTimeout(() => process.exit(), LINGER_MS).unref();
}

function displayFor({ command, json, format, verbose = false }: Invocation): Display {
  if (json) return jsonDisplay();
  if (format === "markdown") return markdownDisplay();
  return textDisplay({
    verbose,
    repairsDrift: command !== "refresh",
    forPipe: (command === "export" || command === "plugin") && !process.stdout.isTTY,
  });
}

/** Runs the command, turning whatever would kill the process into a cancellation. */
async function supervise(given: Invocation): Promise<number> {
  const display = displayFor(given);
  const stop = new AbortController();
  // The engine masks what it sees, but not an error that nothing awaited.
  const redactor = createRedactor();
  let interrupted: { code: number; at: number } | undefined;

  function onSignal(name: (typeof SIGNALS)[number]): void {
    if (!interrupted) {
      interrupted = { code: 128 + constants.signals[name], at: performance.now() };
      const message = "Interrupted. What was done is recorded: run it again to go on.";
      stop.abort(new LongshoreError("ABORTED", message));
      display.notice("Stopping once the work in flight is recorded. Interrupt again to quit at once.");
    } else if (performance.now() - interrupted.at > ECHO_MS) {
      display.close();
      process.exit(interrupted.code);
    }
  }

  function onUncaught(cause: unknown): void {
    // A branch that nobody awaits has ended in a preview, as it should.
    if (cause instanceof LongshoreError && cause.code === "STACK_OUTPUT_UNKNOWN") return;
    const message = `Stopped by an error that nothing awaited or caught: ${messageOf(cause)}`;
    stop.abort(new LongshoreError("CLI_UNCAUGHT", message, { cause }));
  }

  for (const name of SIGNALS) process.on(name, onSignal);
  process.on("unhandledRejection", onUncaught).on("uncaughtException", onUncaught);
  try {
    const code = await runCommand(given, display, stop.signal, redactor);
    // An uncaught error that came too late to cancel anything must still be reported.
    if (!interrupted) throwIfAborted(stop.signal);
    return code;
  } catch (error) {
    display.error(redactor.error(error));
    return interrupted?.code ?? exitCodeOf(error);
  } finally {
    display.close();
    for (const name of SIGNALS) process.off(name, onSignal);
    process.off("unhandledRejection", onUncaught).off("uncaughtException", onUncaught);
  }
}
