import {
  abortable,
  createRedactor,
  type Redactor,
  secret,
  formatDuration,
  isLongshoreError,
  LongshoreError,
  type MaybeSecret,
  messageOf,
} from "@longshore/core";
import { linkAbort, onAbort, throwIfAborted } from "@longshore/core/internal";
import { createDeadline } from "@longshore/waiter";
import type { HostContext } from "../connection/pool.js";
import { lost, type Transport } from "../connection/transport.js";
import { type Command, describeCommand, hasSecret, toScript } from "./command.js";
import { toChunks, type Content } from "./content.js";
import { kill } from "./kill.js";
import type { ExecOptions, ExecResult } from "./options.js";
import { capture, type Capture } from "./output.js";
import { type Exit, type RemoteProcess, startProcess } from "./process.js";

const KILL_TIMEOUT = "10s";
const DISCONNECT_TIMEOUT = "2m";

/** Knows every secret that a command is given: in its text, `env` and `stdin`, and the passwords. */
export function commandRedactor(
  login: { password?: MaybeSecret | undefined },
  command: Command | readonly Command[],
  { env, sudo, stdin }: ExecOptions,
): Redactor {
  const passwords = [login.password, typeof sudo === "object" ? sudo.password : undefined];
  return createRedactor(command, env, stdin, passwords.map(secret));
}

/** Runs commands in turn, and stops at the first that fails. */
export async function execAll(
  host: HostContext,
  commands: readonly Command[],
  options: ExecOptions,
): Promise<ExecResult[]> {
  const results: ExecResult[] = [];
  for (const [index, command] of commands.entries()) {
    const expectDisconnect = options.expectDisconnect && index === commands.length - 1;
    results.push(await exec(host, command, { ...options, expectDisconnect }, { index, of: commands.length }));
  }
  return results;
}

/** Runs a command, once. */
export async function exec(
  host: HostContext,
  command: Command,
  options: ExecOptions,
  place: Place = { index: 0, of: 1 },
): Promise<ExecResult> {
  const { connection, clock, emit } = host;
  const { subject } = connection.route;
  const { cwd, env, sudo, shell, exitCodes = [0], expectDisconnect } = options;
  const timeout = options.timeout ?? (expectDisconnect ? DISCONNECT_TIMEOUT : Infinity);
  const redactor = commandRedactor(connection.route, command, options);
  const shown = showCommand(command, redactor);

  const deadline = createDeadline(timeout, { signal: options.signal, clock });
  const stop = linkAbort(deadline.signal);
  const output = capture(host, options, redactor, stop.abort);
  const exit: Exit = { code: null, signal: undefined };
  const failure = commandErrors(subject, shown, place, output, exit);
  const accepted = () => exit.code !== null && (exitCodes === "any" || exitCodes.includes(exit.code));
  // A shell reports a child's death by signal as 128 and up, and a shutdown signals every process.
  const fitsShutdown = () => accepted() || (exit.code ?? 129) > 128;
  const badExit = () => failure("SSH_COMMAND_FAILED", `failed on ${subject} with exit code ${exit.code}.`);

  let transport: Transport | undefined;
  let starting: Promise<RemoteProcess> | undefined;
  let process: RemoteProcess | undefined;
  try {
    throwIfAborted(stop.signal);
    transport = await connection.connected(stop.signal);
    emit?.({ type: "ssh.command", level: "debug", subject, command: shown, message: `${subject}: ${shown}` });
    const script = toScript(command);
    // A reboot may drop the connection before any answer gets out, so it is sent only to a shell that has answered.
    const onInput = expectDisconnect === true || hasSecret(command);
    const spec = shell === false ? script : { script, onInput, cwd, env, sudo, shell };
    starting = startProcess(transport, connection.route, spec, output, { signal: stop.signal });
    process = await abortable(starting, stop.signal);
    await abortable(process.started, stop.signal);
    feed(process, options.stdin, stop.signal).catch(stop.abort);
    Object.assign(exit, await abortable(process.exited, stop.signal));
    await abortable(output.flush(), stop.signal);

    if (expectDisconnect && fitsShutdown()) await abortable(endOf(transport), stop.signal);
    else if (exit.signal) throw failure("SSH_COMMAND_FAILED", `was killed by ${exit.signal} on ${subject}.`);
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

    const outcome =
      exit.code === null
        ? await end(host, transport, starting, options)
        : expectDisconnect
          ? "It had ended, but the connection did not drop."
          : "It had ended.";
    const reason: unknown = stop.signal.reason;
    // The caller's own stream or listener failed.
    if (!deadline.signal.aborted) throw reason;
    if (!options.signal?.aborted)
      throw failure(
        "TIMEOUT",
        `timed out on ${subject} after ${formatDuration(timeout)}. ${outcome}`,
        reason,
      );
    const cancelled = failure(
      "ABORTED",
      `was cancelled on ${subject} (${messageOf(reason)}). ${outcome}`,
      reason,
    );
    if (!isLongshoreError(reason)) throw cancelled;
    const { code, retryable } = reason;
    const details: unknown = Object.assign({}, reason.details, cancelled.details);
    throw new LongshoreError(code, cancelled.message, { subject, cause: reason, retryable, details });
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
    for await (const chunk of toChunks(stdin, signal)) {
      await process.write(chunk);
      if (signal.aborted || !process.channel.writable) return;
    }
  }
  process.channel.end();
}

/** Ends a command that may be running, and describes the outcome in a sentence. */
async function end(
  { connection, clock }: HostContext,
  transport: Transport | undefined,
  starting: Promise<RemoteProcess> | undefined,
  { sudo }: ExecOptions,
): Promise<string> {
  if (!transport || !starting) return "It had not started.";
  const limit = createDeadline(KILL_TIMEOUT, { clock });
  const unsure = "It could not be killed, and may still be running.";
  try {
    const process = await abortable(
      starting.catch(() => undefined),
      limit.signal,
    );
    if (!process) return transport.ended.aborted ? unsure : "It had not started.";
    const gone = await kill(connection, transport, process, sudo, limit.signal).finally(() =>
      process.channel.resume().close(),
    );
    return gone ? "It was killed, along with its children." : unsure;
  } catch {
    return unsure;
  } finally {
    limit.close();
  }
}

const endOf = ({ ended }: Transport) =>
  new Promise<never>((_, reject) => onAbort(ended, () => reject(ended.reason as Error)));

/** A command's place in its list. */
export interface Place {
  index: number;
  of: number;
}

/** A command on one short line, without secrets. */
export function showCommand(command: Command, redactor: Redactor): string {
  const line = redactor
    .text(describeCommand(command))
    .trim()
    .split("\n")
    .map((part) => part.trim())
    .join(" ⏎ ");
  return line.length > 200 ? `${line.slice(0, 200)}…` : line;
}

/** Makes the errors of one command, which name it and end with the tail of its output. `what` goes on from its name. */
export function commandErrors(
  subject: string,
  command: string,
  { index, of }: Place,
  output: Capture,
  exit: Exit,
) {
  const name = `${of > 1 ? `Command ${index + 1} of ${of}` : "The command"} \`${command}\``;
  return (
    code: "SSH_COMMAND_FAILED" | "SSH_CONNECTION_LOST" | "TIMEOUT" | "ABORTED",
    what: string,
    cause?: unknown,
  ): LongshoreError => {
    const { stdout, stderr } = output.masked();
    const lastLines = (stderr.trim() || stdout.trim()).slice(-2000).split("\n").slice(-20).join("\n");
    return new LongshoreError(code, `${name} ${what}${lastLines && `\n${lastLines}`}`, {
      subject,
      cause,
      retryable: isLongshoreError(cause) && cause.retryable,
      details: { command, index, exitCode: exit.code, signal: exit.signal, stdout, stderr },
    });
  };
}
