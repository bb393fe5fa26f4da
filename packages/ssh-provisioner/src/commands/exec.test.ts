import { createHash, randomBytes } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, Writable } from "node:stream";
import { inspect } from "node:util";
import { secret } from "@longshore/core";
import { manualClock } from "@longshore/waiter";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import {
  busyboxSshd,
  failure,
  isRunning,
  login,
  loginWithoutTimeouts,
  noBusybox,
  scratch,
  sshd,
  until,
} from "../../test/hosts.js";
import { startRelay } from "../../test/relay.js";
import { read } from "../../test/trees.js";
import { type ExecOptions, sh, type SshEvent, type SshHost } from "../index.js";

const server = await sshd();
const host = await loginWithoutTimeouts(server.connection);
const AWKWARD = [
  "",
  "a b",
  "it's",
  '"$(echo no)"',
  "`echo no`",
  "-n",
  "*",
  "a\nb\n",
  "\\n\\",
  "!!",
  "~",
  "é☃",
  "; echo no #",
];

/** Starts a script that prints process ids on its first line, and resolves once it has. */
async function spawn(on: SshHost, script: string, options: ExecOptions = {}) {
  const stop = new AbortController();
  let printed = "";
  const error = failure(
    on.exec(script, { signal: stop.signal, onOutput: (text) => (printed += text), ...options }),
  );
  await until(() => printed.includes("\n"));
  return { pids: printed.trim().split(" ").map(Number), error, stop };
}

describe.concurrent("results", () => {
  test("has stdout, stderr and the exit code, untrimmed", async () => {
    expect(await host.exec("echo ' out '; echo err >&2")).toEqual({
      stdout: " out \n",
      stderr: "err\n",
      exitCode: 0,
    });
  });

  test("rejects a non-zero exit with the command, the host and what it said", async () => {
    const error = await failure(host.exec("echo no space left >&2; exit 3"));
    expect(error).toMatchObject({
      code: "SSH_COMMAND_FAILED",
      retryable: false,
      details: { exitCode: 3, stderr: "no space left\n" },
    });
    expect(error.message).toBe(
      `The command \`echo no space left >&2; exit 3\` failed on ${host.subject} with exit code 3.\nno space left`,
    );
  });

  test("accepts the exit codes that are listed, and no others", async () => {
    expect((await host.exec("exit 1", { exitCodes: [0, 1] })).exitCode).toBe(1);
    expect((await host.exec("exit 77", { exitCodes: "any" })).exitCode).toBe(77);
    expect((await failure(host.exec("true", { exitCodes: [1] }))).code).toBe("SSH_COMMAND_FAILED");
  });

  test("rejects a death by signal, whatever codes are accepted", async () => {
    const error = await failure(host.exec("kill -KILL $$", { exitCodes: "any" }));
    expect(error.details).toMatchObject({ exitCode: null, signal: "SIGKILL" });
  });

  test("stops at the first of several commands that fails, and names it", async () => {
    const last = join(scratch(), "ran");
    const error = await failure(host.execAll(["true", "exit 2", ["touch", last]]));
    expect(error.message).toMatch(/^Command 2 of 3 `exit 2` failed/);
    expect(error.details).toMatchObject({ index: 1 });
    expect(existsSync(last)).toBe(false);
    expect((await host.execAll(["echo a", "echo b"])).map(({ stdout }) => stdout)).toEqual(["a\n", "b\n"]);
  });

  test("reads both streams to their ends, however much is on stderr, and after the exit", async () => {
    const script = "head -c 8000000 /dev/zero >&2; (sleep 0.05; echo late; echo later >&2) & exit 0";
    const { stdout, stderr, truncated } = await host.exec(script);
    expect([stdout, stderr.length, stderr.slice(-6), truncated]).toEqual([
      "late\n",
      8_000_006,
      "later\n",
      undefined,
    ]);
  });

  test("keeps the end of a long output, says so, and splits no character", async () => {
    expect(await host.exec("printf 'abcé☃'", { maxOutput: 4 })).toMatchObject({
      stdout: "☃",
      truncated: true,
    });
  });

  test("sends stdout to a slow stream, byte for byte", async () => {
    const data = randomBytes(5_000_000);
    const hash = createHash("sha256");
    const stdout = new Writable({ write: (chunk, _, done) => setImmediate(done, null, hash.update(chunk)) });
    expect((await host.exec("cat", { stdin: data, stdout })).stdout).toBe("");
    expect(hash.digest()).toEqual(createHash("sha256").update(data).digest());
  });

  test("leaves out what the login scripts print", async () => {
    const noisy = await sshd({
      config: ['ForceCommand echo Welcome; echo motd >&2; eval "$SSH_ORIGINAL_COMMAND"'],
    });
    const on = await login(noisy.connection);
    expect(await on.exec("echo hi")).toEqual({ stdout: "hi\n", stderr: "", exitCode: 0 });
    expect((await on.upload({ content: "x" }, "~/file")).changed).toEqual(["file"]);
    expect((await on.exec("echo hi", { shell: false })).stdout).toBe("Welcome\nhi\n");
  });
});

describe.concurrent("inputs", () => {
  test.for([
    ["the system's sh", undefined],
    ["bash", "bash"],
    ["BusyBox", undefined],
  ] as const)("values stay text under %s", async ([name, shell], { skip }) => {
    if (name === "BusyBox" && noBusybox) skip(noBusybox);
    const on = name === "BusyBox" ? await login((await busyboxSshd()).connection) : host;
    const listed = AWKWARD.map((value) => `[${value}]`).join("");
    const env = Object.fromEntries(AWKWARD.map((value, index) => [`V${index}`, value]));
    const results = await on.execAll(
      [
        ["printf", "[%s]", ...AWKWARD],
        sh`printf '[%s]' ${AWKWARD}`,
        `printf '[%s]' ${Object.keys(env)
          .map((key) => `"$${key}"`)
          .join(" ")}`,
      ],
      { env, shell },
    );
    results.push(await on.exec(["printf", "[%s]", ...AWKWARD], { shell }));
    expect(results.map(({ stdout }) => stdout)).toEqual([listed, listed, listed, listed]);
  });

  test("a command does not run anywhere else when cwd is missing", async () => {
    const folder = scratch();
    expect((await host.exec("pwd", { cwd: folder })).stdout).toBe(`${folder}\n`);
    expect((await host.exec("pwd", { cwd: "~" })).stdout).toBe(`${server.directory}\n`);
    const error = await failure(
      host.exec(["touch", join(folder, "ran")], { cwd: "/no/such", exitCodes: "any" }),
    );
    expect([error.code, existsSync(join(folder, "ran"))]).toEqual(["SSH_START_FAILED", false]);
    expect(error.message).toContain("/no/such");
  });

  test("stdin is closed, and there is no terminal whose hangup would end a service", async () => {
    expect((await host.exec("cat; test -t 0 || test -t 1 || echo none")).stdout).toBe("none\n");
    const pid = Number((await host.exec("sleep 60 >/dev/null 2>&1 & echo $!")).stdout);
    await host.exec("true");
    expect(isRunning(pid)).toBe(true);
    process.kill(pid);
  });

  test("a long script needs no file, so no directory that allows execution", async () => {
    const script = `${"# a comment that isn't short\n".repeat(6000)}echo "$0"; cat`;
    expect((await host.exec(script, { stdin: "rest" })).stdout).toBe("sh\nrest");
  });

  test("takes a web stream, and a command may leave its input unread", async () => {
    expect((await host.exec("cat", { stdin: new Blob(["web"]).stream(), env: { A: 1 } })).stdout).toBe("web");
    const endless = createReadStream("/dev/zero");
    expect((await host.exec("head -c 3 | wc -c", { stdin: endless })).stdout.trim()).toBe("3");
    expect(endless.destroyed).toBe(true);
    expect((await host.exec("echo done", { stdin: new PassThrough() })).stdout).toBe("done\n");
  });

  test("a source that fails ends the command, which never sees an end of input", async () => {
    const folder = scratch();
    async function* broken() {
      yield "half";
      await until(() => existsSync(join(folder, "part")));
      throw new Error("digest mismatch");
    }
    await expect(host.exec("cat >part; touch whole", { cwd: folder, stdin: broken() })).rejects.toThrow(
      "digest mismatch",
    );
    expect(existsSync(join(folder, "whole"))).toBe(false);
    await expect(host.exec("cat", { stdin: createReadStream("/no/such") })).rejects.toThrow("ENOENT");
  });

  test("refuses bad options, all at once, before anything runs", async () => {
    const error = await failure(host.exec("a\0b", { env: { "A=B": "x" }, timout: 1 } as ExecOptions));
    expect(error.message).toMatch(/command: .*NUL[^]*env\["A=B"\][^]*did you mean timeout/);
    expect((await failure(host.exec("true", { shell: false, sudo: true }))).code).toBe("INVALID_INPUT");
    expect((await failure(host.exec([]))).code).toBe("INVALID_INPUT");
  });
});

describe.concurrent("secrets", () => {
  test("show in no process list", async () => {
    const token = randomBytes(12).toString("hex");
    const list = "cat /proc/$$/cmdline /proc/$PPID/cmdline";
    const { stdout } = await host.exec(sh`echo ${secret(token)} | wc -c; sh -c ${list}`);
    expect(stdout).toMatch(/^\s*25\n.*longshore-/s);
    expect(stdout + (await host.exec(list, { env: { TOKEN: token } })).stdout).not.toContain(token);
  });

  test("are masked in streamed output, events and errors, also when split between chunks", async () => {
    const events: SshEvent[] = [];
    const on = await login({ ...server.connection, onEvent: (event) => events.push(event) });
    const stdin = new PassThrough();
    let streamed = "";
    const onOutput = (text: string) => {
      streamed += text;
      if (text === "key=") stdin.end("\n");
    };
    const script = sh`printf key=hun; read go; echo ter2; test ${secret("hunter2")} = other`;
    const error = await failure(on.exec(script, { stdin, onOutput }));
    expect(streamed).toBe("key=[secret]\n");
    expect(error.message).toContain("key=[secret]");
    expect(inspect([error, events], { depth: 9 })).not.toContain("hunter2");
  });

  test("are not buffered forever when a failing command ends with what could have begun one", async () => {
    let streamed = "";
    await failure(
      host.exec("printf hunt; false", {
        env: { A: secret("hunter2") },
        onOutput: (text) => (streamed += text),
      }),
    );
    expect(streamed).toBe("hunt");
  });

  test("that were turned into strings are refused, wherever they would reach the host", async () => {
    const [text, dest] = [`PASSWORD=${String(secret("hunter2"))}`, `${scratch()}/env`];
    const calls = [
      host.exec(`echo ${text}`),
      host.execAll([["echo", text]]),
      host.exec("true", { env: { A: text } }),
      host.exec("cat", { stdin: Buffer.from(text) }),
      host.upload({ content: text }, dest),
      login({ ...server.connection, password: text }),
    ];
    for (const error of await Promise.all(calls.map(failure))) expect(error.code).toBe("INVALID_INPUT");
    await host.upload({ content: "[secret]\nkey=1\n" }, dest);
    expect(read(dest)).toBe("[secret]\nkey=1\n");
  });

  test("secretOutput keeps all output out of events and errors", async () => {
    const events: SshEvent[] = [];
    const on = await login({ ...server.connection, onEvent: (event) => events.push(event) });
    const error = await failure(on.exec("echo $((6 * 1234567)); false", { secretOutput: true }));
    expect(inspect([error, events], { depth: 9 })).not.toContain("7407402");
  });
});

describe.concurrent("ending a command", () => {
  const FAMILY = "sleep 60 & a=$!; setsid sleep 60 & echo $$ $a $!; wait";

  test("a timeout ends it and its children, also those that left its session, after stdin was closed", async () => {
    const clock = manualClock();
    const { pids, error } = await spawn(await login({ ...server.connection, clock }), FAMILY, {
      timeout: "1m",
    });
    await clock.advance("1m");
    expect(await error).toMatchObject({
      code: "TIMEOUT",
      message: expect.stringContaining("It was killed, along with its children"),
    });
    expect(pids.map(isRunning)).toEqual([false, false, false]);
  });

  test("an abort ends one that ignores TERM", async () => {
    const { pids, error, stop } = await spawn(host, `trap '' TERM; ${FAMILY}`);
    stop.abort();
    expect((await error).code).toBe("ABORTED");
    expect(pids.map(isRunning)).toEqual([false, false, false]);
  });

  test("no process goes on to its next step because another was ended first", async () => {
    const cwd = scratch();
    // The reader starts last, many processes after the writer whose end it would notice.
    const script = `mkfifo pipe; sleep 60 >pipe &
      for other in $(seq 20); do sleep 60 & done
      { echo $$; read -r line; : >next; } <pipe & wait`;
    const { error, stop } = await spawn(host, script, { cwd });
    stop.abort();
    await error;
    expect(existsSync(join(cwd, "next"))).toBe(false);
  });

  test("it is ended on BusyBox", async ({ skip }) => {
    if (noBusybox) skip(noBusybox);
    const { pids, error, stop } = await spawn(
      await loginWithoutTimeouts((await busyboxSshd()).connection),
      FAMILY,
    );
    stop.abort();
    await error;
    expect(pids.map(isRunning)).toEqual([false, false, false]);
  });

  test("it is ended when every session is taken", async () => {
    const on = await loginWithoutTimeouts((await sshd({ config: ["MaxSessions 1"] })).connection);
    const { pids, error, stop } = await spawn(on, FAMILY);
    const queued = on.exec("echo next");
    stop.abort();
    await error;
    expect(pids.map(isRunning)).toEqual([false, false, false]);
    expect((await queued).stdout).toBe("next\n");
  });

  test("closing the host ends it, and later calls are refused", async () => {
    const on = await loginWithoutTimeouts(server.connection);
    const { pids, error } = await spawn(on, FAMILY);
    await on.close();
    expect(pids.map(isRunning)).toEqual([false, false, false]);
    expect([(await error).code, (await failure(on.exec("true"))).code]).toEqual(["SSH_CLOSED", "SSH_CLOSED"]);
  });

  test("a signal that has fired runs nothing", async () => {
    const file = join(scratch(), "ran");
    expect((await failure(host.exec(["touch", file], { signal: AbortSignal.abort() }))).code).toBe("ABORTED");
    expect(existsSync(file)).toBe(false);
  });
});

describe.concurrent("a connection that breaks", () => {
  test("rejects the command and those that wait, repeats none, and connects anew for the next", async () => {
    const relay = await startRelay(server.port);
    const on = await login({ ...server.connection, port: relay.port, maxSessions: 1 });
    const cwd = scratch();
    const { error } = await spawn(on, "echo run >>log; echo $$; cat", {
      cwd,
      stdin: new PassThrough(),
      exitCodes: "any",
    });
    const queued = failure(on.exec("echo queued >>log", { cwd }));
    await new Promise(setImmediate);
    relay.cut();
    expect([(await error).code, (await queued).code]).toEqual(["SSH_CONNECTION_LOST", "SSH_CONNECTION_LOST"]);
    expect((await on.exec("cat log", { cwd })).stdout).toBe("run\n");
  });

  test.for(["cat", "true", "kill -TERM $$"])("is what a reboot expects, after `%s`", async (last) => {
    const relay = await startRelay(server.port);
    const on = await login({ ...server.connection, port: relay.port });
    const cwd = scratch();
    const rebooted = on.exec(`echo down >log; ${last}`, {
      cwd,
      stdin: new PassThrough(),
      expectDisconnect: true,
    });
    const next = rebooted.then(() => on.exec("echo up >>log", { cwd }));
    await until(() => read(cwd, "log"));
    relay.target = undefined;
    relay.cut();
    await until(() => relay.connections > 1);
    relay.target = server.port;
    await next;
    expect(read(cwd, "log")).toBe("down\nup\n");
  });

  test("does not hide that the command had failed, while a child still held its output", async () => {
    const relay = await startRelay(server.port);
    const { error } = await spawn(
      await login({ ...server.connection, port: relay.port }),
      "{ while kill -0 $$ 2>/dev/null; do sleep 0.02; done; while echo; do sleep 0.1; done; } & exit 3",
      { expectDisconnect: true },
    );
    relay.cut();
    expect(await error).toMatchObject({ code: "SSH_COMMAND_FAILED", details: { exitCode: 3 } });
  });

  test("a reboot that is refused, or never comes, is a failure", async () => {
    expect((await failure(host.exec("exit 1", { expectDisconnect: true }))).code).toBe("SSH_COMMAND_FAILED");
    const on = await login(server.connection);
    expect((await failure(on.exec("true", { expectDisconnect: true, timeout: 200 }))).code).toBe("TIMEOUT");
  });
});

test("a connection that breaks in silence is noticed by keepalives", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const relay = await startRelay(server.port);
  const on = await login({ ...server.connection, port: relay.port, keepalive: 300 });
  const { error } = await spawn(on, "echo $$; cat", { stdin: new PassThrough() });
  relay.freeze();
  vi.advanceTimersByTime(1500);
  expect((await error).message).toContain("nothing arrived for 1.2s");
});
