import {
  changedPaths,
  is,
  isSecret,
  type MaybeSecret,
  type ResourceContext,
  reveal,
  secret,
} from "@longshore/core";
import { type Command, commandShape } from "../commands/command.js";
import { execAll, secretsOf } from "../commands/exec.js";
import { needsShell, settingShapes } from "../commands/exec-options.js";
import { redactTail } from "../commands/output.js";
import { destination } from "../connection/options.js";
import { isData } from "../content.js";
import { visitUnlessGone } from "./copies.js";
import { type Hosts, movedPaths, sealConnection, sealSudo, type Visit } from "./hosts.js";
import type { HostOutput, SshExecInput, SshExecOutput, SshExecResource, StoredSshExec } from "./types.js";

// It is stored with every run.
const MAX_OUTPUT = 64 * 1024;

const commands = is.arrayOf(commandShape);
const inputShape = is.refined(
  is.object(
    {
      ...settingShapes,
      connection: destination,
      unreachableIsDeleted: is.boolean,
      commands,
      triggers: is.arrayOf(is.anything),
      update: commands,
      delete: commands,
      stdin: is.rule(isData, "a text, bytes or a secret()"),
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

/** Hides or shows what a command printed, as `secretOutput` asks. */
function present(
  results: SshExecOutput<MaybeSecret>["results"],
  visit: HostOutput,
  show: (text: string, truncated: boolean) => MaybeSecret,
): SshExecOutput<MaybeSecret> {
  const shown = results.map((result) => {
    const text = (stream: MaybeSecret) => show(reveal(stream), result.truncated === true);
    return { ...result, stdout: text(result.stdout), stderr: text(result.stderr) };
  });
  const { stdout, stderr, exitCode } = shown.at(-1) ?? {
    stdout: show("", false),
    stderr: show("", false),
    exitCode: 0,
  };
  return { results: shown, stdout, stderr, exitCode, hostKeys: visit.hostKeys };
}

function presenter(input: StoredSshExec, list: readonly Command[]) {
  const secrets = list.flatMap((command) => secretsOf(input.connection, command, input));
  return (text: string, truncated: boolean) =>
    input.secretOutput ? secret(text) : redactTail(text, truncated, secrets);
}

async function run(
  visit: Visit,
  input: StoredSshExec,
  list: readonly Command[],
  { signal }: ResourceContext,
) {
  const results = await execAll(visit.caller, list, {
    ...input,
    maxOutput: input.maxOutput ?? MAX_OUTPUT,
    signal,
  });
  return present(results, visit, presenter(input, list));
}

export function execResource(hosts: Hosts): SshExecResource {
  return {
    check(input) {
      is.assert("ssh.exec", input, inputShape);
      return {
        ...input,
        version: 1,
        connection: sealConnection(input.connection),
        sudo: sealSudo(input.sudo),
      };
    },
    async diff(input, prior) {
      hosts.note(input.connection);
      await hosts.recall(input.connection, prior.output);
      const moved = movedPaths(prior.input.connection, input.connection);
      const paths = [...moved, ...reasonsToRun(prior.input, input)];
      if (moved.length > 0 || (paths.length > 0 && !input.update))
        return { action: "replace", paths, deleteFirst: true };
      if (Boolean(input.secretOutput) !== isSecret(prior.output.stdout)) paths.push("secretOutput");
      return { action: paths.length > 0 ? "update" : "same", paths };
    },
    async create(input, context) {
      hosts.note(input.connection);
      return run(await hosts.visit(input.connection, undefined, context), input, input.commands, context);
    },
    async update(input, prior, context) {
      if (reasonsToRun(prior.input, input).length === 0 && !context.interrupted)
        return present(prior.output.results, prior.output, presenter(input, input.commands));
      return run(
        await hosts.visit(input.connection, prior.output, context),
        input,
        input.update ?? input.commands,
        context,
      );
    },
    async delete({ input, output }, context) {
      if (!input.delete?.length) return;
      const visit = await visitUnlessGone(hosts, input, output, context);
      if (visit) await run(visit, { ...input, expectDisconnect: false }, input.delete, context);
    },
    // Without this the engine would run the failed commands again. Nor is `delete` safe to run: `createdb` may
    // have failed because the database is someone else's.
    discard(input, { id, emit }) {
      if (input.delete?.length) {
        const message = `The commands of ${id} never finished, so its delete commands are not run. Undo by hand what they did.`;
        emit({ type: "ssh.warning", level: "warning", subject: id, message });
      }
      return Promise.resolve();
    },
  };
}
