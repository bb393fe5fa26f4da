import { createRequire } from "node:module";
import type { Command } from "commander";
import { EXIT } from "./exit-codes.js";

export type CommandName = "up" | "preview" | "refresh" | "destroy" | "outputs" | "state" | "forget";

/** What the user asked for. */
export interface Invocation {
  command: CommandName;
  /** For `forget`. */
  addresses: string[];
  file?: string;
  json?: boolean;
  verbose?: boolean;
  yes?: boolean;
  refresh?: boolean;
  preview?: boolean;
  exitCode?: boolean;
  showSecrets?: boolean;
  concurrency?: number;
}

/** Gives an exit code instead if it has already answered, with help, the version or a complaint. */
export async function parseCommandLine(argv: readonly string[]): Promise<Invocation | number> {
  const { Command, CommanderError, InvalidArgumentError } = await import("commander");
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
    .option("--json", "print JSON")
    .option("-v, --verbose", "also print unchanged resources, debug events and stack traces")
    .option("-V, --version", "print the version")
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError('Run "longshore --help" for usage.')
    .addHelpText("after", `\n${EXIT_CODES}`)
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
        invocation = { file, ...options, command: name, addresses: [] };
      });

  const runs = [
    command("up", "create, update and delete what the program calls for", "yes", "refresh"),
    command("preview", "say what up would do, and write nothing", "refresh", "exitCode"),
    command("refresh", "find drift, and record it for the next up to repair", "yes", "preview", "exitCode"),
    command("destroy", "delete every resource, and then the state", "yes", "preview"),
  ];
  for (const run of runs) run.option("--concurrency <n>", "how many resources to work on at once", count);
  command("outputs", "print what the program returned when it last succeeded", "showSecrets");
  withFlags(command("state", "list the resources in state").command("forget"), ["yes"])
    .description("drop resources from state, and leave the things themselves as they are")
    .argument("<address...>", "such as ssh.file:upstream")
    .action((addresses: string[], _, self: Command) => {
      invocation = { ...self.optsWithGlobals<Partial<Invocation>>(), command: "forget", addresses };
    });

  try {
    root.parse(argv, { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  }
  return invocation ?? EXIT.usage;
}

const FLAGS = {
  yes: ["-y, --yes", "do not ask; needed where there is no terminal"],
  refresh: ["--refresh", "look for drift first"],
  preview: ["--preview", "only say what it would do"],
  exitCode: ["--exit-code", `exit with ${EXIT.changes} if there are changes or drift`],
  showSecrets: ["--show-secrets", "print secrets in the clear"],
} as const;
type Flag = keyof typeof FLAGS;

function withFlags(command: Command, flags: readonly Flag[]): Command {
  for (const flag of flags) command.option(FLAGS[flag][0], FLAGS[flag][1]);
  return command;
}

const EXIT_CODES = `Exit codes: 0 done, 1 failed, 2 bad usage or file, 3 changes (--exit-code),
4 locked by another run, 5 declined, 130 interrupted.`;
