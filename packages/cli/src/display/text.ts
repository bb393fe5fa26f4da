import { isLongshoreError } from "@longshore/core";
import type { StackEvent } from "@longshore/engine";
import { type Progress, createProgress, isComplete } from "./progress.js";
import type { Display } from "./display.js";
import { reserveStdout } from "./json.js";
import { changeLines, driftLines, errorLines, reportLines } from "./lines.js";
import { readYes } from "./question.js";
import { openScreen } from "./screen.js";
import { isScreen, painter } from "./style.js";

// How often a log gets a line for a transfer that goes on.
const TRANSFER_LINE_MS = 5000;

interface TextOptions {
  verbose: boolean;
  forPipe: boolean;
  /** The command goes on to plan or make the changes that undo the drift that it finds. */
  repairsDrift?: boolean;
}

/** For people: live on a terminal, and plain lines anywhere else. With `forPipe`, standard output gets only the result, unaltered. */
export function textDisplay({ verbose, forPipe, repairsDrift = false }: TextOptions): Display {
  const pipe = forPipe ? reserveStdout() : undefined;
  const { stdin, stdout, stderr } = process;
  const [paint, paintError] = [painter(stdout), painter(stderr)];
  const screen = isScreen(stdout) ? openScreen() : undefined;
  let progress: Progress | undefined;
  /** Lines that wait for a question to be answered. */
  let held: (() => void)[] | undefined;
  const transfers = new Map<string, number>();

  function print(lines: readonly string[], stream: NodeJS.WriteStream = stdout): void {
    if (held) held.push(() => print(lines, stream));
    else if (lines.length > 0) stream.write(`${lines.join("\n")}\n`);
  }

  function showProgress(next: Progress | undefined): void {
    progress = next;
    const size = () => ({ columns: stdout.columns || 80, rows: stdout.rows || 24 });
    screen?.show(next && (() => next.draw(performance.now(), size())));
  }

  function deservesLine({
    subject,
    level,
    transfer,
    event,
  }: StackEvent & { type: "stack.progress" }): boolean {
    if (level === "warning") return true;
    if (!transfer) return verbose || (!screen && level !== "debug");
    if (screen) return false;
    const [key, now] = [`${subject} ${event.subject}`, performance.now()];
    const last = transfers.get(key);
    const due = last !== undefined && now - last >= TRANSFER_LINE_MS;
    if (last === undefined || due) transfers.set(key, now);
    return due || (isComplete(transfer) && transfers.delete(key) && (verbose || level !== "debug"));
  }

  function linesOf(event: StackEvent): string[] {
    switch (event.type) {
      case "stack.planned":
        return changeLines(paint, event.change);
      case "stack.finished":
        return changeLines(paint, event.change, event.elapsed);
      case "stack.drifted":
        return driftLines(paint, event.drift, !repairsDrift);
      case "stack.failed":
        return [`${paint("x failed", "red")} ${paint(event.subject)}`];
      case "stack.started":
        return screen ? [] : [paint(`  ${event.message}`)];
      case "stack.renamed":
        return [paint(`> ${event.message}`, "cyan")];
      case "stack.progress": {
        const colour = event.level === "warning" ? "yellow" : "dim";
        return deservesLine(event) ? [paint(`  ${event.subject}: ${event.message.trimEnd()}`, colour)] : [];
      }
      default:
        return verbose ? [paint(`  ${event.message}`, "dim")] : [];
    }
  }

  async function ask(question: string, signal: AbortSignal): Promise<boolean> {
    if (signal.aborted) return false;
    screen?.show(undefined);
    stdout.write(`${paint(question, "bold")} [y/N] `);
    const waiting: (() => void)[] = (held = []);
    const yes = await readYes(signal);
    held = undefined;
    for (const release of waiting) release();
    showProgress(progress);
    return yes;
  }

  return {
    begin(title) {
      print([paint(title, "bold")]);
      showProgress(screen && createProgress(paint));
    },
    event(event) {
      progress?.update(event, performance.now());
      if (event.type !== "stack.warning") print(linesOf(event));
      else print([`${paintError("warning:", "yellow")} ${paintError(event.message)}`], stderr);
    },
    report(report) {
      showProgress(undefined);
      if (pipe) pipe.write(`${reportLines((text) => text, report).join("\n")}\n`);
      else print(reportLines(paint, report));
    },
    // The terminal has echoed ^C, after a question or where the line is about to go.
    notice: (message) =>
      print([(held ? "\n" : stderr.isTTY ? "\r" : "") + paintError(message, "yellow")], stderr),
    error(error) {
      showProgress(undefined);
      const meant = isLongshoreError(error) && ["CLI_DECLINED", "ABORTED"].includes(error.code);
      print(meant ? [paintError(error.message)] : errorLines(paintError, error, verbose), stderr);
    },
    ask: stdin.isTTY && stdout.isTTY ? ask : undefined,
    close: () => (screen ?? pipe)?.close(),
  };
}
