import {
  changedPaths,
  is,
  knownAfterApply,
  type MaybeSecret,
  type ResourceContext,
  reveal,
  secret,
} from "@longshore/core";
import { type Command, commandValidator, describeCommand } from "../commands/command.js";
import { isData } from "../commands/content.js";
import { commandRedactor, execAll } from "../commands/exec.js";
import { needsShell, settingValidators } from "../commands/options.js";
import { connectionValidator } from "../connection/options.js";
import {
  checkInput,
  type Hosts,
  movedPaths,
  type ResourceHost,
  sealConnection,
  sealSudo,
  sshUrl,
} from "./hosts.js";
import type { HostOutput, SshExecInput, SshExecOutput, SshExecResource, StoredSshExec } from "./types.js";

type Results = SshExecOutput<MaybeSecret>["results"];

// Lower than for `exec`, since the output is stored.
const MAX_OUTPUT = 64 * 1024;

const commands = is.arrayOf(commandValidator);
const inputValidator = is.refined(
  is.object(
    {
      ...settingValidators,
      connection: connectionValidator,
      unreachableIsDeleted: is.boolean,
      commands,
      triggers: is.arrayOf(is.anything),
      update: commands,
      delete: commands,
      stdin: is.rule(isData, "a string, bytes or a secret()"),
    } satisfies is.Validators<SshExecInput>,
    "connection",
    "commands",
  ),
  needsShell,
);

const reasonsToRun = (before: StoredSshExec, after: StoredSshExec) => [
  ...changedPaths(before.commands, after.commands, "commands"),
  ...changedPaths(before.triggers ?? [], after.triggers ?? [], "triggers"),
];

/** Under `secretOutput` each stream is a `Secret`. A plain one that repeats a secret is encrypted in state by the engine. */
function toOutput(input: StoredSshExec, raw: Results, { hostKeys }: HostOutput): SshExecOutput<MaybeSecret> {
  const redactor = commandRedactor(input.connection, [...input.commands, ...(input.update ?? [])], input);
  function wrap(text: string, truncated = false): MaybeSecret {
    if (input.secretOutput) return secret(text);
    // The engine would not recognise the end of a secret that the cut left, so the cut moves to the end of that line.
    const startsInSecret = truncated && redactor.text(text, { truncated }) !== redactor.text(text);
    return startsInSecret ? text.replace(/^.*\n?/, "") : text;
  }
  const results = raw.map((result) => ({
    ...result,
    stdout: wrap(reveal(result.stdout), result.truncated),
    stderr: wrap(reveal(result.stderr), result.truncated),
  }));
  const { stdout, stderr, exitCode } = results.at(-1) ?? { stdout: wrap(""), stderr: wrap(""), exitCode: 0 };
  return { results, stdout, stderr, exitCode, hostKeys };
}

async function run(
  host: ResourceHost,
  input: StoredSshExec,
  list: readonly Command[],
  { signal }: ResourceContext,
) {
  const results = await execAll(host, list, { ...input, maxOutput: input.maxOutput ?? MAX_OUTPUT, signal });
  return toOutput(input, results, host);
}

/** Whether a resource that stays does and undoes the same on the same host, as after a rename. */
function hasSuccessor(input: StoredSshExec, context: ResourceContext): boolean {
  const effect = ({ connection, commands, delete: undo, cwd, env, stdin, sudo }: StoredSshExec) => [
    sshUrl(connection),
    { commands, undo, cwd, env, stdin, user: typeof sudo === "object" ? (sudo.user ?? true) : Boolean(sudo) },
  ];
  return (context.siblings?.() ?? []).some(
    (other) =>
      other.kind === "exec" &&
      other.id !== context.id &&
      !other.leaving &&
      !other.untargeted &&
      changedPaths(effect(other.input as StoredSshExec), effect(input)).length === 0,
  );
}

const neverFinished = (id: string) =>
  `The commands of ${id} never finished, so its delete commands are not run. Undo by hand what they did.`;

export function execResource(hosts: Hosts): SshExecResource {
  return {
    check(input) {
      checkInput("ssh.exec", input, inputValidator);
      return {
        ...input,
        version: 1,
        connection: sealConnection(input.connection),
        sudo: sealSudo(input.sudo),
      };
    },
    // Corrected commands continue an unfinished run on the same host.
    identity: ({ connection }, { id }) => `the commands of ${id} on ${sshUrl(connection)}`,
    // What commands have done cannot be looked up. Connecting here keeps an unreachable host out of state.
    async find({ connection }, context) {
      if (!context.preview) await hosts.connect(connection, undefined, context);
      return undefined;
    },
    async diff(input, prior) {
      await hosts.declare(input.connection, prior.output);
      const moved = movedPaths(prior.input.connection, input.connection);
      const paths = [...moved, ...reasonsToRun(prior.input, input)];
      if (moved.length > 0 || (paths.length > 0 && !input.update))
        return { action: "replace", paths, deleteFirst: true };
      if (Boolean(input.secretOutput) !== Boolean(prior.input.secretOutput)) paths.push("secretOutput");
      return { action: paths.length > 0 ? "update" : "same", paths };
    },
    dryRun(input, prior, context) {
      const isNeeded = !prior || context.interrupted || reasonsToRun(prior.input, input).length > 0;
      const list = isNeeded ? ((prior && input.update) ?? input.commands) : [];
      return Promise.resolve({
        steps: list.map((command) => ({ action: "run", subject: describeCommand(command) })),
      });
    },
    dryRunDelete(input, context, output) {
      if (!input.delete?.length) return Promise.resolve({ steps: [] });
      if (!output) return Promise.resolve({ warnings: [neverFinished(context.id)] });
      const list = hasSuccessor(input, context) ? [] : input.delete;
      return Promise.resolve({
        steps: list.map((command) => ({
          action: "run",
          subject: `delete command: ${describeCommand(command)}`,
        })),
      });
    },
    plan({ commands, secretOutput, exitCodes, expectDisconnect }, { priorOutput }) {
      if (priorOutput !== undefined) return Promise.resolve({});
      const text = secretOutput ? secret(knownAfterApply()) : knownAfterApply();
      const streams = { stdout: text, stderr: text };
      if (exitCodes !== undefined || expectDisconnect) return Promise.resolve(streams);
      const result = { ...streams, exitCode: 0 };
      return Promise.resolve({ ...result, results: commands.map(() => result) });
    },
    async create(input, context) {
      await hosts.declare(input.connection);
      const host = await hosts.connect(input.connection, undefined, context);
      // Only `delete` commands make a failed run worth remembering: `discard` has to say that they were not run.
      if (input.delete?.length) await context.saveCheckpoint?.({ started: true });
      return run(host, input, input.commands, context);
    },
    async update(input, prior, context) {
      if (reasonsToRun(prior.input, input).length === 0 && !context.interrupted)
        return toOutput(input, prior.output.results, prior.output);
      const host = await hosts.connect(input.connection, prior.output, context);
      return run(host, input, input.update ?? input.commands, context);
    },
    async delete({ input, output }, context) {
      if (!input.delete?.length || hasSuccessor(input, context)) return;
      const host = await hosts.reconnect(input, output, context);
      if (host) await run(host, { ...input, expectDisconnect: false }, input.delete, context);
    },
    // `delete` is not safe to run: `createdb` may have failed because the database is someone else's.
    discard(input, { id, emit }) {
      if (input.delete?.length)
        emit({ type: "ssh.warning", level: "warning", subject: id, message: neverFinished(id) });
      return Promise.resolve();
    },
  };
}
