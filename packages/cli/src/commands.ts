import { readFile, writeFile } from "node:fs/promises";
import { LongshoreError, messageOf, type Redactor, revealAll } from "@longshore/core";
import { plural, throwIfAborted } from "@longshore/core/internal";
import { type ExportedState, keyCipher, type Plan, type RunOptions } from "@longshore/engine";
import { approveWithin } from "./approval.js";
import type { CommandName, Invocation } from "./command-line.js";
import type { Display } from "./display/display.js";
import { EXIT } from "./exit-codes.js";
import { findDefaultFile, loadProject, type Project } from "./project.js";

interface Context extends Project {
  readonly given: Invocation;
  readonly display: Display;
  readonly signal: AbortSignal;
  /** What every run of the stack is given. */
  readonly run: RunOptions;
}

/** Carries the command out, and gives its exit code. */
export async function runCommand(
  given: Invocation,
  display: Display,
  signal: AbortSignal,
  redactor: Redactor,
): Promise<number> {
  if (given.standalone) {
    display.report({ command: "plugin", ...(await given.standalone(signal)) });
    return EXIT.ok;
  }
  const { command, concurrency, keepGoing, target: targets } = given;
  // A saved plan has been agreed to already.
  if (CHANGING.includes(command) && !given.preview && given.plan === undefined)
    requireConsent(given, display);
  if (command === "plugin" && (given.file ?? findDefaultFile()) === undefined) throw unknownCommand(given);
  const run = { signal, concurrency, keepGoing, targets, redactor, onEvent: display.event };
  const project = await loadProject(given.file, given.env);
  const differs = await commands[given.command]({ ...project, given, display, signal, run });
  return differs && given.exitCode ? EXIT.changes : EXIT.ok;
}

const CHANGING: CommandName[] = ["up", "refresh", "destroy", "forget", "import", "rotate-key"];

const usageError = (message: string, cause?: unknown) => new LongshoreError("CLI_USAGE", message, { cause });

const unknownCommand = ({ operands }: Invocation) =>
  usageError(
    `unknown command '${operands[0] ?? ""}'. Run "longshore --help" for usage, or "longshore commands" for those of the stack's plugins.`,
  );

function requireConsent(given: Invocation, display: Display): void {
  if (given.yes || display.ask) return;
  const why = given.json ? "--json leaves no way to ask" : "there is no terminal to ask on";
  throw usageError(`Nothing was changed, because ${why}. Pass --yes to go ahead.`);
}

async function readJson(file: string): Promise<unknown> {
  try {
    return JSON.parse(new TextDecoder().decode(await readFile(file)));
  } catch (error) {
    throw usageError(`Cannot read ${file} as JSON: ${messageOf(error)}`);
  }
}

async function writeJson(file: string, value: unknown): Promise<void> {
  await writeFile(file, `${JSON.stringify(value, null, 2)}\n`).catch((error: unknown) => {
    throw usageError(`Cannot write ${file}: ${messageOf(error)}`);
  });
}

/** The resource can be left out, so a number that is no resource's id is an argument, as in `rollback 3`. */
async function splitOperands({ stack, signal }: Context, operands: readonly string[]) {
  const [first, ...rest] = operands;
  const isArgument =
    /^\d+$/.test(first ?? "") && !(await stack.resources({ signal })).some(({ id }) => id === first);
  return isArgument ? { args: operands } : { resource: first, args: rest };
}

const ask = async ({ display, signal }: Context, question: string) =>
  (await display.ask?.(question, signal)) ?? false;

async function confirm(context: Context, question: string): Promise<void> {
  if (await ask(context, question)) return;
  throwIfAborted(context.signal);
  throw new LongshoreError("CLI_DECLINED", "Declined. Nothing was changed.");
}

/** Shows what a program would change. */
async function plan({ stack, given, display, run }: Context, program: ReturnType<Project["program"]>) {
  display.begin(`Previewing stack "${stack.name}"`);
  const options = { ...run, refresh: given.refresh, concealOutputs: true };
  const { plan, ...result } =
    given.out === undefined
      ? { ...(await stack.preview(program, options)), plan: undefined }
      : await stack.plan(program, options);
  if (given.out !== undefined) await writeJson(given.out, plan);
  display.report({ command: "preview", ...result });
  return result;
}

/** Each resolves to whether it found something for `--exit-code` to report. */
const commands: Record<CommandName, (context: Context) => Promise<boolean>> = {
  async preview(context) {
    const { changes, partial } = await plan(context, context.program());
    return changes.length > 0 || partial;
  },

  async up(context) {
    const { stack, given, display, run } = context;
    const program = context.program();
    const saved = given.plan === undefined ? undefined : ((await readJson(given.plan)) as Plan);
    const planned = given.yes || saved !== undefined ? undefined : await plan(context, program);
    // With no changes it runs all the same, since outputs, options and renames are yet to be stored.
    if (planned?.changes.length) await confirm(context, `Apply these changes to stack "${stack.name}"?`);
    const approve = planned && approveWithin(planned, (question) => ask(context, question));
    display.begin(`Updating stack "${stack.name}"`);
    display.report({
      command: "up",
      ...(await stack.up(program, {
        ...run,
        refresh: given.refresh,
        approve,
        plan: saved,
        concealOutputs: true,
      })),
    });
    return false;
  },

  async refresh(context) {
    const { stack, given, display, run } = context;
    async function look(preview: boolean): Promise<boolean> {
      display.begin(`Refreshing stack "${stack.name}"`);
      const { drift } = await stack.refresh({ ...run, preview });
      display.report({ command: "refresh", drift, recorded: !preview });
      return drift.length > 0;
    }
    if (given.preview || given.yes) return look(given.preview ?? false);
    if (await look(true)) await confirm(context, "Record this drift, for the next up to repair?");
    else {
      // Drift that was recorded earlier and has since been undone is still to be cleared.
      const stored = await stack.resources({ signal: context.signal });
      if (!stored.some(({ status }) => status === "drifted" || status === "gone")) return false;
    }
    return look(false);
  },

  async destroy(context) {
    const { stack, given, display, run } = context;
    const planned = given.yes && !given.preview ? undefined : await plan(context, () => undefined);
    if (given.preview) return false;
    if (planned?.changes.length) await confirm(context, `Destroy stack "${stack.name}"?`);
    const approve = planned && approveWithin(planned, (question) => ask(context, question));
    display.begin(`Destroying stack "${stack.name}"`);
    display.report({ command: "destroy", ...(await stack.destroy({ ...run, approve })) });
    return false;
  },

  async outputs({ stack, given, display, signal }) {
    const outputs = await stack.outputs({ signal, concealOutputs: true });
    display.report({ command: "outputs", outputs: given.showSecrets ? revealAll(outputs) : outputs });
    return false;
  },

  async state({ stack, display, signal }) {
    display.report({ command: "state", resources: await stack.resources({ signal }) });
    return false;
  },

  async forget(context) {
    const { stack, given, display, signal } = context;
    const addresses = given.operands;
    const what = plural(addresses.length, "resource");
    if (!given.yes)
      await confirm(context, `Forget ${what}? Longshore will never delete ${addresses.join(", ")}.`);
    await stack.forget(addresses, { signal });
    display.report({ command: "forget", addresses });
    return false;
  },

  async export({ stack, display, signal }) {
    display.report({ command: "export", state: await stack.exportState({ signal }) });
    return false;
  },

  async import(context) {
    const { stack, given, display, signal } = context;
    const [file = ""] = given.operands;
    const state = (await readJson(file)) as ExportedState;
    if (!given.yes) await confirm(context, `Make ${file} the state of stack "${stack.name}"?`);
    await stack.importState(state, { signal, force: given.force });
    display.report({
      command: "import",
      text: `Imported ${plural((await stack.resources({ signal })).length, "resource")}.`,
    });
    return false;
  },

  async "rotate-key"(context) {
    const { stack, given, display, signal } = context;
    const key = process.env.LONGSHORE_NEW_KEY?.trim();
    if (!key)
      throw usageError(
        "Set LONGSHORE_NEW_KEY to the new key, such as the output of: openssl rand -base64 32",
      );
    if (Object.keys((await stack.exportState({ signal })).entries).length === 0)
      throw usageError(
        `Stack "${stack.name}" has no state, so there is no key to rotate. Check --env and --file.`,
      );
    if (!given.yes)
      await confirm(
        context,
        `Encrypt the secrets of stack "${stack.name}" with the new key? The old one will stop working.`,
      );
    await stack.rotateKey(keyCipher(key), { signal });
    display.report({
      command: "rotate-key",
      text: "The secrets are encrypted with the new key. Give it as LONGSHORE_KEY from now on.",
    });
    return false;
  },

  async plugin(context) {
    const { stack, given, display, signal } = context;
    const [name = "", ...operands] = given.operands;
    if (name === "commands") {
      const lines = stack.commands.map(
        ({ name, plugin, kind, description }) => `${name} ${plugin}.${kind}:ID\n    ${description}`,
      );
      display.report({
        command: "commands",
        text: lines.join("\n") || "The stack's plugins offer no commands.",
        data: stack.commands,
      });
      return false;
    }
    const named = stack.commands.filter((command) => command.name === name);
    if (named.length === 0) throw unknownCommand(given);
    if (named.some(({ mutates }) => mutates) && !given.yes) {
      requireConsent(given, display);
      await confirm(context, `Run "${given.operands.join(" ")}" on stack "${stack.name}"?`);
    }
    const program = named.some(({ declared }) => declared) ? context.program() : undefined;
    const onEvent = named.some(({ mutates }) => mutates) ? display.event : undefined;
    display.report({
      command: "plugin",
      ...(await stack.command(name, {
        ...(await splitOperands(context, operands)),
        program,
        signal,
        onEvent,
      })),
    });
    return false;
  },
};
