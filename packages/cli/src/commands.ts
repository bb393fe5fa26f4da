import { LongshoreError, revealAll } from "@longshore/core";
import { plural, throwIfAborted } from "@longshore/core/internal";
import type { RunOptions } from "@longshore/engine";
import { approveWithin } from "./approval.js";
import type { CommandName, Invocation } from "./command-line.js";
import type { Display } from "./display/display.js";
import { EXIT } from "./exit-codes.js";
import { loadProject, type Project } from "./project.js";

interface Job extends Project {
  readonly given: Invocation;
  readonly display: Display;
  readonly signal: AbortSignal;
  /** What every run of the stack is given. */
  readonly run: RunOptions;
}

/** Carries the command out, and gives its exit code. */
export async function runCommand(given: Invocation, display: Display, signal: AbortSignal): Promise<number> {
  const changing = ["up", "refresh", "destroy", "forget"].includes(given.command) && !given.preview;
  if (changing && !given.yes && !display.ask) {
    const why = given.json ? "--json leaves no way to ask" : "there is no terminal to ask on";
    throw new LongshoreError("CLI_USAGE", `Nothing was changed, because ${why}. Pass --yes to go ahead.`);
  }
  const run = { signal, concurrency: given.concurrency, onEvent: display.event };
  const project = await loadProject(given.file);
  const differs = await commands[given.command]({ ...project, given, display, signal, run });
  return differs && given.exitCode ? EXIT.changes : EXIT.ok;
}

const ask = async ({ display, signal }: Job, question: string) =>
  (await display.ask?.(question, signal)) ?? false;

async function confirm(job: Job, question: string): Promise<void> {
  if (await ask(job, question)) return;
  throwIfAborted(job.signal);
  throw new LongshoreError("CLI_DECLINED", "Declined. Nothing was changed.");
}

/** Shows what a program would change. */
async function plan({ stack, given, display, run }: Job, program: ReturnType<Project["program"]>) {
  display.begin(`Previewing stack "${stack.name}"`);
  const result = await stack.preview(program, { ...run, refresh: given.refresh });
  display.report({ command: "preview", ...result });
  return result;
}

/** Each resolves to whether it found something for `--exit-code` to tell of. */
const commands: Record<CommandName, (job: Job) => Promise<boolean>> = {
  async preview(job) {
    const { changes, partial } = await plan(job, job.program());
    return changes.length > 0 || partial;
  },

  async up(job) {
    const { stack, given, display, run } = job;
    const program = job.program();
    const planned = given.yes ? undefined : await plan(job, program);
    // With no changes it runs all the same, since outputs, options and renames are yet to be stored.
    if (planned?.changes.length) await confirm(job, `Apply these changes to stack "${stack.name}"?`);
    const approve = planned && approveWithin(planned, (question) => ask(job, question));
    display.begin(`Updating stack "${stack.name}"`);
    display.report({
      command: "up",
      ...(await stack.up(program, { ...run, refresh: given.refresh, approve })),
    });
    return false;
  },

  async refresh(job) {
    const { stack, given, display, run } = job;
    async function look(preview: boolean): Promise<boolean> {
      display.begin(`Refreshing stack "${stack.name}"`);
      const { drift } = await stack.refresh({ ...run, preview });
      display.report({ command: "refresh", drift, recorded: !preview });
      return drift.length > 0;
    }
    if (given.preview || given.yes) return look(given.preview ?? false);
    if (await look(true)) await confirm(job, "Record this drift, for the next up to repair?");
    else {
      // Drift that was recorded earlier and has since been undone is still to be cleared.
      const stored = await stack.resources({ signal: job.signal });
      if (!stored.some(({ status }) => status === "drifted" || status === "gone")) return false;
    }
    return look(false);
  },

  async destroy(job) {
    const { stack, given, display, run } = job;
    const planned = given.yes && !given.preview ? undefined : await plan(job, () => undefined);
    if (given.preview) return false;
    if (planned?.changes.length) await confirm(job, `Destroy stack "${stack.name}"?`);
    const approve = planned && approveWithin(planned, (question) => ask(job, question));
    display.begin(`Destroying stack "${stack.name}"`);
    display.report({ command: "destroy", ...(await stack.destroy({ ...run, approve })) });
    return false;
  },

  async outputs({ stack, given, display, signal }) {
    const outputs = await stack.outputs({ signal });
    display.report({ command: "outputs", outputs: given.showSecrets ? revealAll(outputs) : outputs });
    return false;
  },

  async state({ stack, display, signal }) {
    display.report({ command: "state", resources: await stack.resources({ signal }) });
    return false;
  },

  async forget(job) {
    const { stack, given, display, signal } = job;
    const { addresses } = given;
    const what = plural(addresses.length, "resource");
    if (!given.yes)
      await confirm(job, `Forget ${what}? Longshore will never delete ${addresses.join(", ")}.`);
    await stack.forget(addresses, { signal });
    display.report({ command: "forget", addresses });
    return false;
  },
};
