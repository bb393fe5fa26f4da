import {
  abortable,
  formatDuration,
  isLongshoreError,
  type MaybeSecret,
  messageOf,
  reveal,
} from "@longshore/core";
import { linkAbort, onAbort, secretTexts, throwIfAborted } from "@longshore/core/internal";
import { createDeadline } from "@longshore/waiter";
import type { Caller } from "../caller.js";
import { lost, type Transport } from "../connection/dial.js";
import { type Content, chunksOf } from "../content.js";
import { capture } from "./capture.js";
import { type Command, scriptOf } from "./command.js";
import type { ExecOptions, ExecResult } from "./exec-options.js";
import { kill } from "./kill.js";
import { type Exit, type RemoteProcess, startProcess } from "./process.js";
import { failuresOf, type Place, showCommand } from "./report.js";

const KILL_TIMEOUT = "10s";
const DISCONNECT_TIMEOUT = "2m";

/** Every text that the output of a command must not show. */
export function secretsOf(
  login: { password?: MaybeSecret | undefined },
  command: Command,
  { env, sudo, stdin }: ExecOptions,
): string[] {
  const passwords = [login.password, typeof sudo === "object" ? sudo.password : undefined];
  return [...secretTexts([command, env, stdin]), ...passwords.flatMap((password) => reveal(password) ?? [])];
}

/** Runs commands in turn, and stops at the first that fails. */
export async function execAll(
  caller: Caller,
  commands: readonly Command[],
  options: ExecOptions,
): Promise<ExecResult[]> {
  const results: ExecResult[] = [];
  for (const [index, command] of commands.entries()) {
    const expectDisconnect = options.expectDisconnect && index === commands.length - 1;
    results.push(
      await exec(caller, command, { ...options, expectDisconnect }, { index, of: commands.length }),
    );
  }
  return results;
}

/** Runs a command, once. */
export async function exec(
  caller: Caller,
  command: Command,
  options: ExecOptions,
  place: Place = { index: 0, of: 1 },
): Promise<ExecResult> {
  const { link, clock, emit } = caller;
  const { subject } = link.route;
  const { cwd, env, sudo, shell, exitCodes = [0], expectDisconnect } = options;
  const timeout = options.timeout ?? (expectDisconnect ? DISCONNECT_TIMEOUT : Infinity);
  const secrets = secretsOf(link.route, command, options);
  const shown = showCommand(command, secrets);

  const deadline = createDeadline(timeout, { signal: options.signal, clock });
  const stop = linkAbort(deadline.signal);
  const output = capture(caller, options, secrets, stop.abort);
  const exit: Exit = { code: null, signal: undefined };
  const failure = failuresOf(subject, shown, place, output, exit);
  const accepted = () => exit.code !== null && (exitCodes === "any" || exitCodes.includes(exit.code));
  // A shell reports a child's death by signal as 128 and up, and a shutdown signals every process.
  const fitsShutdown = () => accepted() || (exit.code ?? 129) > 128;
  const badExit = () => failure("SSH_COMMAND_FAILED", `failed on ${subject} with exit code ${exit.code}.`);

  let transport: Transport | undefined;
  let starting: Promise<RemoteProcess> | undefined;
  let process: RemoteProcess | undefined;
  try {
    throwIfAborted(stop.signal);
    transport = await link.connected(stop.signal);
    emit?.({ type: "ssh.command", level: "debug", subject, command: shown, message: `${subject}: ${shown}` });
    const script = scriptOf(command);
    // A reboot may drop the link before any answer gets out, so it is sent only to a shell that has answered.
    const onInput = expectDisconnect === true || secretTexts(command).length > 0;
    const job = shell === false ? script : { script, onInput, cwd, env, sudo, shell };
    starting = startProcess(transport, link.route, job, output, { signal: stop.signal });
    process = await abortable(starting, stop.signal);
    await abortable(process.started, stop.signal);
    feed(process, options.stdin, stop.signal).catch(stop.abort);
    Object.assign(exit, await abortable(process.exited, stop.signal));
    await abortable(output.flush(), stop.signal);

    if (expectDisconnect && fitsShutdown()) await abortable(endOf(transport), stop.signal);
    else if (exit.signal) throw failure("SSH_COMMAND_FAILED", `was ended by ${exit.signal} on ${subject}.`);
    else if (exit.code === null) throw lost(subject, new Error("the session ended with no exit status"));
    else if (!accepted()) throw badExit();
    return output.result(exit.code);
  } catch (error) {
    if (isLongshoreError(error, "SSH_CONNECTION_LOST") && starting && !stop.signal.aborted) {
      if (expectDisconnect && process?.released()) {
        Object.assign(exit, process.exit);
        if (!fitsShutdown()) throw badExit();
        return output.result(exit.code);
      }
      throw failure(error.code, `was cut off. ${error.message}`, error);
    }
    if (!stop.signal.aborted) throw error;

    const fate =
      exit.code === null
        ? await end(caller, transport, starting, options)
        : expectDisconnect
          ? "It had ended, but the connection did not drop."
          : "It had ended.";
    const reason: unknown = stop.signal.reason;
    // The caller's own stream or listener failed.
    if (!deadline.signal.aborted) throw reason;
    if (!options.signal?.aborted)
      throw failure("TIMEOUT", `timed out on ${subject} after ${formatDuration(timeout)}. ${fate}`, reason);
    throw failure(
      isLongshoreError(reason) ? reason.code : "ABORTED",
      `was cancelled on ${subject} (${messageOf(reason)}). ${fate}`,
      reason,
    );
  } finally {
    output.close();
    stop.abort("the command is over");
    stop.release();
    deadline.close();
  }
}

/** A source that fails leaves the input open, so that the command cannot take a part for the whole. */
async function feed(process: RemoteProcess, stdin: Content | undefined, signal: AbortSignal): Promise<void> {
  if (stdin !== undefined) {
    for await (const chunk of chunksOf(stdin, signal)) {
      await process.write(chunk);
      if (signal.aborted || !process.channel.writable) return;
    }
  }
  process.channel.end();
}

/** Ends a command that may be running, and says in a sentence what became of it. */
async function end(
  { link, clock }: Caller,
  transport: Transport | undefined,
  starting: Promise<RemoteProcess> | undefined,
  { sudo }: ExecOptions,
): Promise<string> {
  if (!transport || !starting) return "It had not started.";
  const limit = createDeadline(KILL_TIMEOUT, { clock });
  const unsure = "It could not be ended, and may still be running.";
  try {
    const process = await abortable(
      starting.catch(() => undefined),
      limit.signal,
    );
    if (!process) return transport.ended.aborted ? unsure : "It had not started.";
    const gone = await kill(link, transport, process, sudo, limit.signal).finally(() =>
      process.channel.resume().close(),
    );
    return gone ? "It was ended, with its children." : unsure;
  } catch {
    return unsure;
  } finally {
    limit.close();
  }
}

const endOf = ({ ended }: Transport) =>
  new Promise<never>((_, reject) => onAbort(ended, () => reject(ended.reason as Error)));
