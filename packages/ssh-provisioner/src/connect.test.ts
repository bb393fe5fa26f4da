import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { type AddressInfo, createServer, Socket } from "node:net";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { inspect } from "node:util";
import { manualClock } from "@longshore/waiter";
import { describe, expect, test, vi } from "vitest";
import { failure, later, login, run, scratch, sshd, until } from "../test/hosts.js";
import { startRelay } from "../test/relay.js";
import { plant, read, survey } from "../test/trees.js";
import { connect, createSshPool, fanOut, type SshEvent } from "./index.js";

const [server, outer, inner] = await Promise.all([sshd({ config: ["MaxSessions 2"] }), sshd(), sshd()]);

describe.concurrent("a host that is booting", () => {
  async function booting() {
    const [relay, clock] = [await startRelay(server.port), manualClock()];
    const pauses: number[] = [];
    relay.target = undefined;
    const onEvent = (event: SshEvent) => event.type === "ssh.waiting" && pauses.push(event.delay);
    const options = { ...server.connection, port: relay.port, clock, onEvent };
    const pass = async (count: number) => {
      await until(() => pauses.length === count);
      await clock.advance(pauses.at(-1)!);
    };
    return { relay, clock, pauses, options, pass };
  }

  test("is waited for through resets, with growing pauses", async () => {
    const { relay, pauses, options, pass } = await booting();
    const host = login(options);
    await pass(1);
    await pass(2);
    await until(() => pauses.length === 3);
    relay.target = server.port;
    await pass(3);
    expect((await (await host).exec("echo up")).stdout).toBe("up\n");
    expect([pauses, relay.connections]).toEqual([pauses.toSorted((a, b) => a - b), 4]);
  });

  test("is given up on after two minutes, with the last cause", async () => {
    const { clock, pauses, options } = await booting();
    const error = failure(connect(options));
    await until(() => pauses.length === 1);
    await clock.advance("2m");
    expect(await error).toMatchObject({
      code: "SSH_UNREACHABLE",
      message: expect.stringMatching(/(ECONNRESET|EPIPE|closed).*Gave up after 2m/),
    });
  });

  test("gets one try under timeout 0, and none after an abort", async () => {
    const { relay, options, pauses } = await booting();
    expect((await failure(connect({ ...options, timeout: 0 }))).code).toBe("SSH_UNREACHABLE");
    const stop = new AbortController();
    const error = failure(connect({ ...options, signal: stop.signal }));
    await until(() => pauses.length === 1);
    stop.abort();
    expect([(await error).code, relay.connections]).toEqual(["ABORTED", 2]);
  });

  test("and accepts but says nothing is given up on in time, and hung up on", async () => {
    const mute = createServer((socket) => socket.resume().on("error", () => undefined));
    await once(mute.listen(0, "127.0.0.1"), "listening");
    const clock = manualClock();
    const error = failure(
      connect({ ...server.connection, port: (mute.address() as AddressInfo).port, clock, timeout: "5s" }),
    );
    await once(mute, "connection");
    await clock.advance("5s");
    expect((await error).message).toContain("does not answer");
    await once(mute.close(), "close");
  });
});

describe.concurrent("sessions", () => {
  test("queue under the server's limit, on one connection, and each runs once", async () => {
    const relay = await startRelay(server.port);
    const host = await login({ ...server.connection, port: relay.port });
    const cwd = scratch();
    await Promise.all(Array.from({ length: 25 }, (_, index) => host.exec(`echo ${index} >>log`, { cwd })));
    expect([read(cwd, "log").trim().split("\n").length, relay.connections]).toEqual([25, 1]);
    // Each needs the other, so the limit that was learnt is not less than the true one.
    await run("mkfifo", join(cwd, "pipe"));
    await Promise.all([host.exec("cat pipe", { cwd }), host.exec("echo >pipe", { cwd })]);
  });

  test("that wait can be cancelled, and then never run", async () => {
    const host = await login({ ...server.connection, maxSessions: 1 });
    const cwd = scratch();
    await run("mkfifo", join(cwd, "pipe"));
    const first = host.exec("cat pipe", { cwd });
    expect((await failure(host.exec("touch ran", { cwd, timeout: 20 }))).message).toContain(
      "It had not started",
    );
    await run("sh", "-c", `echo >${cwd}/pipe`);
    await first;
    expect((await host.exec("ls", { cwd })).stdout).toBe("pipe\n");
  });

  test("that the server never grants are an error", async () => {
    const closed = await sshd({ config: ["MaxSessions 0", "AllowTcpForwarding no"] });
    expect((await failure((await login(closed.connection)).exec("true"))).code).toBe("SSH_SESSION_REFUSED");
    expect((await failure(connect({ ...server.connection, jump: closed.connection }))).message).toContain(
      "AllowTcpForwarding",
    );
  });
});

describe.concurrent("jump hosts", () => {
  test("form a chain from ~/.ssh/config, through which files pass", async () => {
    const block = (name: string, { port, privateKeyFile, knownHostsFile }: typeof server) =>
      `Host ${name}\n HostName 127.0.0.1\n Port ${port}\n IdentityFile ${privateKeyFile}\n UserKnownHostsFile ${knownHostsFile}\n`;
    plant(
      {
        ".ssh/config": "Include hosts/*\nHost app\n ProxyJump outer,inner\n",
        ".ssh/hosts/all": block("app", server) + block("outer", outer) + block("inner", inner),
      },
      process.env.HOME,
    );
    const host = await login({ host: "app" });
    const [source, dest] = [plant({ big: Buffer.alloc(5_000_000, "x") }), scratch()];
    await host.upload(source, dest);
    expect(survey(dest)).toEqual(survey(source));
    expect(inner.log()).toContain("Accepted publickey");
  });

  test("have their own keys checked, and are named when they fail", async () => {
    const error = await failure(
      connect({ ...server.connection, jump: { ...outer.connection, hostKey: server.hostKey } }),
    );
    expect(error).toMatchObject({
      code: "SSH_HOST_KEY_CHANGED",
      subject: `${outer.username}@127.0.0.1:${outer.port}`,
    });
  });

  test("that are cut off take the command along, and are connected to anew", async () => {
    const relay = await startRelay(outer.port);
    const host = await login({ ...server.connection, jump: { ...outer.connection, port: relay.port } });
    const running = host.exec("echo started; cat", { stdin: new PassThrough(), onOutput: relay.cut });
    expect((await failure(running)).code).toBe("SSH_CONNECTION_LOST");
    expect((await host.exec("echo again")).stdout).toBe("again\n");
  });

  test("wait for the host behind them", async () => {
    const relay = await startRelay(server.port);
    relay.target = undefined;
    await login({
      ...server.connection,
      port: relay.port,
      jump: outer.connection,
      onEvent: ({ type }) => type === "ssh.waiting" && (relay.target = server.port),
    });
    expect(relay.connections).toBe(2);
  });
});

describe.concurrent("many hosts", () => {
  test("a pool has one connection for each, until its last user closes", async () => {
    const relay = await startRelay(server.port);
    const pool = createSshPool();
    later(() => pool.close());
    const get = () => pool.connect({ ...server.connection, port: relay.port });
    const [a, b] = await Promise.all([get(), get()]);
    await a.close();
    await b.exec("true");
    expect(relay.connections).toBe(1);
    await pool.close();
    expect((await failure(b.exec("true"))).code).toBe("SSH_CLOSED");
    await (await get()).exec("true");
  });

  test("a fan-out gives each its result, keeps to its limit, and shares the jump host", async () => {
    const gate = await startRelay(outer.port);
    const jump = { ...outer.connection, port: gate.port };
    const hosts = [1, 2, 3, 4].map((maxSessions) => ({ ...server.connection, jump, maxSessions }));
    let [running, most] = [0, 0];
    const results = await fanOut(
      [...hosts, { ...server.connection, hostKey: outer.hostKey }],
      async (host, index) => {
        most = Math.max(most, ++running);
        await until(() => most >= 2);
        return (await host.exec(`echo ${index}; test ${index} != 1`).finally(() => running--)).stdout;
      },
      { concurrency: 2 },
    );
    expect(results).toMatchObject([
      { host: "127.0.0.1", port: server.port, status: "done", value: "0\n" },
      { status: "failed", error: { code: "SSH_COMMAND_FAILED" } },
      { value: "2\n" },
      { value: "3\n" },
      { status: "failed", error: { code: "SSH_HOST_KEY_CHANGED" } },
    ]);
    expect([most, gate.connections]).toEqual([2, 1]);
    expect(inspect(results, { depth: 9 })).not.toContain("PRIVATE KEY");
  });

  test("a rolling update stops at a failure, and at an abort", async () => {
    const hosts = [server.connection, server.connection, server.connection];
    const rolled = await fanOut(hosts, (host, index) => host.exec(`exit ${index}`), {
      concurrency: 1,
      stopAfterFailures: 1,
    });
    expect(rolled.map(({ status }) => status)).toEqual(["done", "failed", "skipped"]);
    const stop = new AbortController();
    const aborted = await fanOut(
      hosts,
      (host) => host.exec("echo; sleep 60", { onOutput: () => stop.abort() }),
      { concurrency: 1, signal: stop.signal },
    );
    expect(aborted).toMatchObject([
      { error: { code: "ABORTED" } },
      { status: "skipped" },
      { status: "skipped" },
    ]);
  });
});

test("Nagle's algorithm is off, since it would delay every command", async () => {
  const setNoDelay = vi.spyOn(Socket.prototype, "setNoDelay");
  await login(server.connection);
  expect(setNoDelay).toHaveBeenCalledWith(true);
  setNoDelay.mockRestore();
});

test("a transfer goes on through new key exchanges", async () => {
  const host = await login((await sshd({ config: ["RekeyLimit 1M"] })).connection);
  const [source, dest] = [plant({ big: Buffer.alloc(6_000_000, "abc") }), scratch()];
  await host.upload(source, dest);
  expect(survey(dest)).toEqual(survey(source));
});

test("a script that imports the built package loads ssh2 only to connect, and exits by itself after close", async () => {
  const script = join(scratch(), "script.mjs");
  writeFileSync(
    script,
    `import { createRequire } from "node:module";
    import { connect } from ${JSON.stringify(new URL("../dist/index.js", import.meta.url))};
    console.log(Object.keys(createRequire(import.meta.url).cache).length);
    const host = await connect(${JSON.stringify({ ...server.connection, jump: outer.connection })});
    await host.upload({ content: "hi" }, "~/greeting");
    console.log((await host.exec("cat ~/greeting", { timeout: "1h" })).stdout);
    await host.close();`,
  );
  expect(await run(process.execPath, script)).toBe("0\nhi\n");
});
