import { createRequire } from "node:module";
import type { CommandResult } from "@longshore/core";
import type { Command } from "commander";
import { EXIT } from "./exit-codes.js";

export type CommandName =
  | "up"
  | "preview"
  | "refresh"
  | "destroy"
  | "outputs"
  | "state"
  | "forget"
  | "export"
  | "import"
  | "rotate-key"
  | "plugin";

/** A command that needs no stack, and so no config file. */
export interface StandaloneCommand {
  /** In commander's syntax, such as `chart <chart>`. */
  usage: string;
  description: string;
  /** Descriptions by flag. The value of a flag that ends in `...>` is a list. */
  options: Record<string, string>;
  run(operands: string[], options: object, signal: AbortSignal): Promise<CommandResult>;
}

/** Standalone commands under one word, as in `longshore types chart`. */
export interface CommandGroup {
  name: string;
  description: string;
  commands: readonly StandaloneCommand[];
}

/** What the user asked for. */
export interface Invocation {
  command: CommandName;
  /** The addresses to forget, the file to import, or a plugin's command with its resource and arguments. */
  operands: string[];
  file?: string;
  env?: string;
  json?: boolean;
  format?: "text" | "markdown";
  verbose?: boolean;
  yes?: boolean;
  force?: boolean;
  refresh?: boolean;
  preview?: boolean;
  keepGoing?: boolean;
  exitCode?: boolean;
  showSecrets?: boolean;
  concurrency?: number;
  target?: string[];
  out?: string;
  plan?: string;
  /** A standalone command, bound to its arguments. */
  standalone?: (signal: AbortSignal) => Promise<CommandResult>;
}

/** Gives an exit code instead if it has already answered, with help, the version or a usage error. */
export async function parseCommandLine(
  argv: readonly string[],
  groups: readonly CommandGroup[] = [],
): Promise<Invocation | number> {
  const { Command, CommanderError, InvalidArgumentError, Option } = await import("commander");
  let invocation: Invocation | undefined;

  function count(text: string): number {
    if (/^[1-9]\d*$/.test(text)) return Number(text);
    throw new InvalidArgumentError("Expected a positive integer.");
  }

  const root = new Command("longshore")
    .description("Runs a deployment program against its stored state.")
    .option(
      "-f, --file <file>",
      "the file that exports the stack and its program (default: longshore.config.ts)",
    )
    .option("-e, --env <name>", "the environment to pass to the file's default export")
    .option("--json", "print JSON")
    .option("-v, --verbose", "also print unchanged resources, debug events and stack traces")
    .option("-V, --version", "print the version")
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError('Run "longshore --help" for usage.')
    .addHelpText("after", `\n${PLUGIN_COMMANDS}\n\n${EXIT_CODES}`)
    .exitOverride();
  root.on("option:version", () => {
    const { version } = createRequire(import.meta.url)("../package.json") as { version: string };
    process.stdout.write(`${version}\n`);
    throw new CommanderError(EXIT.ok, "version", version);
  });

  const command = (name: CommandName, description: string, ...flags: Flag[]) =>
    withFlags(root.command(name).description(description), flags)
      .argument("[file]", "the same as --file")
      .action((file: string | undefined, _, self: Command) => {
        const options = self.optsWithGlobals<Partial<Invocation>>();
        if (file !== undefined && options.file !== undefined) self.error("error: give the file only once");
        invocation = { file, ...options, command: name, operands: [] };
      });

  const subcommand = (
    parent: Command,
    name: CommandName,
    usage: string,
    description: string,
    ...flags: Flag[]
  ) =>
    withFlags(
      parent
        .command(usage, { hidden: name === "plugin", isDefault: name === "plugin" })
        .description(description),
      flags,
    ).action(function (this: Command) {
      if (name === "plugin" && this.args.length === 0) root.help({ error: true });
      invocation = { ...this.optsWithGlobals<Partial<Invocation>>(), command: name, operands: this.args };
    });

  const format = new Option("--format <format>", "markdown prints a pull request comment").choices([
    "text",
    "markdown",
  ]);
  const runs = [
    command("up", "create, update and delete resources to match the program", "yes", "refresh", "plan"),
    command(
      "preview",
      "show what up would change, without changing it",
      "refresh",
      "exitCode",
      "savePlan",
    ).addOption(format),
    command("refresh", "find drift, and record it for the next up to repair", "yes", "preview", "exitCode"),
    command("destroy", "delete every resource, and then the state", "yes", "preview"),
  ];
  for (const run of runs) {
    run
      .option(
        "-t, --target <address>",
        "work only on these resources; * matches anything, and it can be repeated",
        collect,
      )
      .option("--keep-going", "continue with the other resources when one fails")
      .option("--concurrency <n>", "how many resources to work on at once", count);
  }
  command("outputs", "print what the program returned when it last succeeded", "showSecrets");
  const state = command("state", "list the resources in state");
  subcommand(
    state,
    "forget",
    "forget <address...>",
    "remove resources from state without deleting them",
    "yes",
  );
  subcommand(state, "export", "export", "print the state as JSON, with its secrets still encrypted");
  subcommand(
    state,
    "import",
    "import <export>",
    "load state from a file that state export wrote",
    "yes",
    "force",
  );
  subcommand(
    state,
    "rotate-key",
    "rotate-key",
    "encrypt the secrets in state with the key in LONGSHORE_NEW_KEY",
    "yes",
  );
  subcommand(
    root,
    "plugin",
    "plugin-command [words...]",
    "run a command of one of the stack's plugins",
    "yes",
  );

  for (const { name, description, commands } of groups) {
    const group = root.command(name).description(description);
    for (const standalone of commands) {
      const added = group.command(standalone.usage).description(standalone.description);
      for (const [flag, text] of Object.entries(standalone.options)) added.option(flag, text);
      added.action(() => {
        const { json, verbose } = root.opts<Partial<Invocation>>();
        const run = (signal: AbortSignal) => standalone.run(added.args, added.opts(), signal);
        invocation = { json, verbose, command: "plugin", operands: [], standalone: run };
      });
    }
  }

  try {
    root.parse(argv, { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  }
  return invocation ?? EXIT.usage;
}

const FLAGS = {
  yes: ["-y, --yes", "do not ask for confirmation; required without a terminal"],
  force: ["--force", "replace existing state"],
  plan: ["--plan <file>", "apply this saved plan, and refuse any change that differs from it"],
  savePlan: ["--out <file>", "save the plan, for up --plan"],
  refresh: ["--refresh", "look for drift first"],
  preview: ["--preview", "only show what it would do"],
  exitCode: ["--exit-code", `exit with ${EXIT.changes} if there are changes or drift`],
  showSecrets: ["--show-secrets", "print secrets unmasked"],
} as const;
type Flag = keyof typeof FLAGS;

function withFlags(command: Command, flags: readonly Flag[]): Command {
  for (const flag of flags) command.option(FLAGS[flag][0], FLAGS[flag][1]);
  return command;
}

const collect = (value: string, earlier: string[] = []) => [...earlier, value];

const PLUGIN_COMMANDS = `Plugins add commands for their resources: longshore COMMAND [resource] [arguments].
"longshore commands" lists those of your stack.`;

const EXIT_CODES = `Exit codes: 0 done, 1 failed, 2 bad usage or file, 3 changes (--exit-code),
4 locked by another run, 5 declined, 130 interrupted.`;
