import { randomBytes } from "node:crypto";
import { abortable, createRedactor, LongshoreError, type MaybeSecret, reveal, secret } from "@longshore/core";

import type { ClientChannel } from "ssh2";
import type { Route } from "../connection/route.js";
import type { Transport } from "../connection/transport.js";
import { needsSudo, type Sudo } from "./options.js";
import { quote, quoteForLoginShell, quotePath } from "./quote.js";

/** How a process ended. With neither a code nor a signal, the server did not say. */
export interface Exit {
  code: number | null;
  signal: string | undefined;
}

/** Takes a process's output. While a returned promise is pending, no more is read. */
export interface Receiver {
  stdout(data: Buffer): Promise<void> | undefined;
  stderr(data: Buffer): void;
}

export interface RemoteProcess {
  channel: ClientChannel;
  /** That of its first shell, which leads its process group. Undefined if it ended before it could say. */
  pid: Promise<number | undefined>;
  /** Resolves when the script begins, and rejects with the reason if it never does. */
  started: Promise<void>;
  /** Whether the script may have begun, though its marker has not arrived. */
  released(): boolean;
  /** The exit status, as far as the server has reported it. */
  exit: Readonly<Exit>;
  /** Resolves when all output is read. Rejects if the connection ends first. */
  exited: Promise<Exit>;
  /** Resolves once the data is sent, or the process has ended. */
  write(data: Uint8Array | string): Promise<void>;
}

export interface StartOptions {
  /** Ends only the wait for a session. */
  signal?: AbortSignal | undefined;
  /** Do not wait for a session. */
  urgent?: boolean;
}

// Enough for a login banner and sudo's lecture.
const MAX_PREAMBLE = 65_536;

/** Starts a spec. A string is given to the server as it is. */
export async function startProcess(
  transport: Transport,
  route: Route,
  spec: ProcessSpec | string,
  receiver: Receiver,
  { signal, urgent }: StartOptions = {},
): Promise<RemoteProcess> {
  const launch =
    typeof spec === "string" ? undefined : planLaunch(spec, route, transport.sessions.closesEarly);
  let process: RemoteProcess | undefined;
  const request = (opened: (error: Error | undefined, channel: ClientChannel) => void) =>
    transport.client.exec(launch?.request ?? (spec as string), (error, channel) => {
      // At once, since the exit may be in the same read from the socket as this answer.
      if (!error) process = follow(channel, transport, route, launch, receiver);
      opened(error, channel);
    });
  await transport.sessions.open(request, { signal, urgent, repeatable: launch?.gated });
  return process as RemoteProcess;
}

function follow(
  channel: ClientChannel,
  { ended }: Transport,
  route: Route,
  launch: Launch | undefined,
  receiver: Receiver,
): RemoteProcess {
  const exit: Exit = { code: null, signal: undefined };
  const before = { stdout: "", stderr: "" };
  const running = { stdout: !launch, stderr: !launch };
  const pid = deferred<number | undefined>();
  const started = deferred<undefined>();
  let entered = false;
  let prompts = 0;
  if (launch?.gated) channel.write("\n");
  if (!launch) {
    pid.resolve(undefined);
    started.resolve(undefined);
  }

  /** Answers the launch protocol, and returns what is the script's own output. */
  function filterLaunch(stream: "stdout" | "stderr", data: Buffer): Buffer | undefined {
    if (running[stream] || !launch) return data;
    const { marker, line, password = "" } = launch;
    const text = (before[stream] = before[stream].slice(-MAX_PREAMBLE) + data.toString("latin1"));
    const leader = new RegExp(`${marker} pid (\\d+)\n`).exec(text)?.[1];
    if (leader) pid.resolve(Number(leader));
    if (!entered && text.includes(`${marker} in\n`)) {
      entered = true;
      if (line !== undefined) channel.write(line);
    }
    if (!entered && text.split(`${marker} password`).length - 1 > prompts) {
      // A second prompt means that the password was wrong. More tries could lock the account.
      if (prompts++ === 0) channel.write(`${password}\n`);
      else channel.end();
    }
    const at = text.indexOf(`${marker} run\n`);
    if (at === -1) return undefined;
    running[stream] = true;
    if (stream === "stdout") started.resolve(undefined);
    const rest = text.slice(at + `${marker} run\n`.length);
    return rest === "" ? undefined : Buffer.from(rest, "latin1");
  }

  channel.on("data", (data: Buffer) => {
    const output = filterLaunch("stdout", data);
    const busy = output && receiver.stdout(output);
    if (!busy) return;
    channel.pause();
    void busy.then(() => channel.resume());
  });
  channel.stderr.on("data", (data: Buffer) => {
    const output = filterLaunch("stderr", data);
    if (output) receiver.stderr(output);
  });
  channel.on("exit", (code: number | null, signal?: string) => Object.assign(exit, { code, signal }));
  // A write after the process has ended. Its exit tells what happened.
  channel.on("error", () => undefined);

  // ssh2's "close" waits for stdout to be read, and not for stderr.
  const drained = Promise.all([
    new Promise((resolve) => channel.once("close", resolve)),
    new Promise((resolve) => channel.stderr.once("end", resolve)),
  ]);
  // A host that goes down just after a command has ended takes nothing from it.
  const exited = abortable(drained, ended).then(
    () => exit,
    async (error: unknown) => {
      if (
        exit.code === null ||
        !(await Promise.race([drained, new Promise<void>((resolve) => setImmediate(resolve))]))
      )
        throw error;
      return exit;
    },
  );
  const writers = new Set<() => void>();
  let over = false;
  void exited
    .then(
      () => launch && !running.stdout && started.reject(launchFailure(route, launch, before, prompts)),
      started.reject,
    )
    .finally(() => {
      over = true;
      pid.resolve(undefined);
      for (const wake of writers) wake();
    });
  started.promise.catch(() => undefined);

  return {
    channel,
    pid: pid.promise,
    started: started.promise,
    released: () => entered || launch?.line === undefined,
    exit,
    exited,
    write: (data) =>
      new Promise((resolve) => {
        if (over || !channel.writable) return resolve();
        // ssh2 never calls back once the channel is closed.
        const wake = () => {
          writers.delete(wake);
          resolve();
        };
        writers.add(wake);
        channel.write(data, wake);
      }),
  };
}

function launchFailure(
  { subject }: Route,
  launch: Launch,
  before: Record<"stdout" | "stderr", string>,
  prompts: number,
): LongshoreError {
  const { marker, usesSudo, password = "" } = launch;
  const printed = Buffer.from(`${before.stdout}\n${before.stderr}`, "latin1").toString();
  const said = createRedactor(secret(password))
    .text(printed)
    .replace(new RegExp(`${marker} \\w+( \\d+)?`, "g"), "")
    .replace(/\s+/g, " ")
    .trim()
    .slice(-500);
  const failure = (code: "SSH_NO_SHELL" | "SSH_START_FAILED" | "SSH_SUDO_FAILED", message: string) =>
    new LongshoreError(code, message, { subject });

  if (!before.stdout.includes(`${marker} pid`))
    return failure(
      "SSH_NO_SHELL",
      `${subject} did not start a POSIX shell${said && ` ("${said}")`}. For a host that has none, pass shell: false.`,
    );
  if (!usesSudo || before.stdout.includes(`${marker} in`))
    return failure(
      "SSH_START_FAILED",
      `The command did not start on ${subject}: ${said}. Check cwd and shell.`,
    );
  if (prompts > 1)
    return failure(
      "SSH_SUDO_FAILED",
      `sudo on ${subject} refused the password. Give the right one in sudo: { password }.`,
    );
  const advice = said.includes("password is required")
    ? "Give it in sudo: { password }"
    : "Check that sudo is installed, and lets this user run a shell";
  return failure("SSH_SUDO_FAILED", `sudo failed on ${subject}: ${said}. ${advice}.`);
}

function deferred<T>() {
  let resolve!: (value: T) => void;
  let reject!: (error: unknown) => void;
  const promise = new Promise<T>((...settlers) => ([resolve, reject] = settlers));
  return { promise, resolve, reject };
}

/** A script, and how to run it. */
export interface ProcessSpec {
  script: string;
  /** Send the script once the shell runs, and not in the request, which shows in the process list. */
  onInput?: boolean;
  cwd?: string | undefined;
  env?: Readonly<Record<string, MaybeSecret | number | undefined>> | undefined;
  sudo?: Sudo | undefined;
  shell?: string | undefined;
}

/**
 * How a spec is started. On its way it prints lines that begin with `marker`: `pid N` from the first shell, `in`
 * once it is past sudo, and `run`, on both streams, just before the script. So each failure is told from the
 * script's own, and what login scripts and sudo print is told from its output.
 */
export interface Launch {
  marker: string;
  /** What the login shell is given. */
  request: string;
  /** The line to send on `in`. */
  line: string | undefined;
  /**
   * The request does nothing until it is sent an empty line. Dropbear runs the request of a session that it has
   * closed early, and drops the whole connection if that prints or exits before our own close has arrived.
   */
  gated: boolean;
  usesSudo: boolean;
  /** What to answer when sudo prints `marker` and `password`. */
  password: string | undefined;
}

// Far below the least that systems allow in one argument, and what fits in one SSH packet.
const MAX_REQUEST = 8000;

// zsh has a NUL at the end of its IFS, where `quote` expects the line feed.
const RESET_IFS = "IFS=$(printf ' \\t\\n.'); IFS=${IFS%.}; ";

function planLaunch(spec: ProcessSpec, route: Route, gated: boolean): Launch {
  const marker = `longshore-${randomBytes(8).toString("hex")}`;
  const sudo = spec.sudo === true ? {} : spec.sudo || undefined;
  const user = sudo?.user ?? "root";
  const usesSudo = needsSudo(sudo, route.username);
  const password = usesSudo ? reveal(sudo?.password ?? route.password) : undefined;

  const variables = Object.entries(spec.env ?? {}).flatMap(([name, value]) =>
    value === undefined ? [] : `export ${name}=${quote(String(reveal(value)))}`,
  );
  const body = [
    ...(spec.cwd === undefined ? [] : [`cd ${quotePath(spec.cwd)} || exit`]),
    ...variables,
    `echo ${marker} run >&2; echo ${marker} run; eval ${quote(spec.script)}`,
  ].join("; ");

  const prompt = password === undefined ? "-n" : `-S -p '${marker} password'`;
  const program = `${usesSudo ? `sudo ${prompt} -H -u ${quote(user)} -- ` : ""}${quote(spec.shell ?? "sh")}`;
  const requestFor = (inner: string) => {
    const entered = `${spec.shell === undefined ? "" : RESET_IFS}echo ${marker} in; ${inner}`;
    const rest = usesSudo || spec.shell !== undefined ? `exec ${program} -c ${quote(entered)}` : entered;
    // The sleep must outlast the way of our close, also if this process or the network pauses.
    const gate = gated ? "read -r _longshore || exec sleep 30; " : "";
    return `exec sh -c ${quoteForLoginShell(`${gate}echo ${marker} pid $$; ${rest}`)}`;
  };

  // In the request, the script saves a round trip. On standard input, no process list or sudo log shows it.
  const inline = spec.onInput || variables.length > 0 ? undefined : requestFor(body);
  if (inline !== undefined && Buffer.byteLength(inline) <= MAX_REQUEST)
    return { marker, request: inline, line: undefined, gated, usesSudo, password };
  // `read` takes no byte past its line, so the rest of the input is the script's.
  const request = requestFor('IFS= read -r _longshore && eval "$_longshore"');
  return { marker, request, line: `${body}\n`, gated, usesSudo, password };
}
