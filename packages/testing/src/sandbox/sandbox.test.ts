import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { describe, expect, onTestFinished } from "vitest";
import { ENDINGS, startOwner } from "../../test/owner.js";
import { failure, test } from "../../test/scratch.js";
import { onFreePort, reservePort } from "./ports.js";
import { inSandbox } from "./sandbox.js";

describe.concurrent("a registry, an SSH server and a command on it leave nothing", () => {
  const body = `
    const { spawn } = await import("node:child_process");
    const { once } = await import("node:events");
    const servers = await Promise.all([testing.startSshServer(), testing.startRegistry()]);
    const [{ host, port, privateKeyFile, knownHostsFile }] = servers;
    const login = ["-F", "none", "-i", privateKeyFile, "-o", "UserKnownHostsFile=" + knownHostsFile, "-p", port];
    const ssh = spawn(await testing.findProgram("ssh"), [...login, host, "sleep 600 & echo up; wait"]);
    await once(ssh.stdout, "data");
    return { servers };`;

  test.for(ENDINGS)("after %s", async (ending, { folder, own }) => {
    const owner = await own(startOwner(folder, body));
    const { processes, files } = owner.traces();
    expect(processes.join()).toMatch(/(?=.*sshd)(?=.*(docker-registry|crane))/);
    expect(files).toHaveLength(2);
    await owner.end(ending);
  });
});

test("a program that cannot be run is reported, and its directory removed", async () => {
  let directory = "";
  const starting = inSandbox({ name: "test" }, (sandbox) => {
    ({ directory } = sandbox);
    return sandbox.start("absent", [`${directory}/absent`]).ready(() => false);
  });
  expect(await failure(starting)).toMatchObject({
    code: "TESTING_START_FAILED",
    message: expect.stringMatching(/^absent exited \(127\)[^]*\/absent/),
  });
  expect(existsSync(directory)).toBe(false);
});

async function openSandbox() {
  const sandbox = await inSandbox({ name: "test" }, async (opened) => opened);
  onTestFinished(() => sandbox.close());
  return sandbox;
}

test("a server whose port is taken just before it listens gets another", async () => {
  const listen = async (port: number) => {
    const server = createServer().listen(port, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    return port;
  };
  let taken: number | undefined;
  const port = await onFreePort(await openSandbox(), async (offered) => {
    taken ??= await listen(offered);
    return listen(offered);
  });
  expect(port).not.toBe(taken);
});

test("a port is not given to another server, even while nothing listens on it", async () => {
  const port = await onFreePort(await openSandbox(), async (offered) => offered);
  expect(await failure(reservePort(await openSandbox(), port))).toMatchObject({ code: "EADDRINUSE" });
});
