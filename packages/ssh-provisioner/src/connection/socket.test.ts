import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { findProgram } from "@longshore/testing";
import { describe, expect, test } from "vitest";
import { failure, isRunning, login, run, scratch, sshd, until } from "../../test/hosts.js";
import { plant, read } from "../../test/trees.js";

const server = await sshd();
const socat = await findProgram("socat");

const through = (command: string) =>
  login({
    ...server.connection,
    host: "behind.invalid",
    timeout: 0,
    config: join(plant({ config: `ProxyCommand ${command}` }), "config"),
  });

describe.concurrent("a ProxyCommand", () => {
  test("carries commands and files, is started anew after it dies, and ends with the connection", async () => {
    const folder = plant({ source: randomBytes(3_000_000) });
    const host = await through(`sh -c 'echo $$ >${folder}/%h; exec ${socat} - TCP:127.0.0.1:%p'`);
    const pid = () => Number(read(folder, "behind.invalid"));
    await host.upload(join(folder, "source"), join(folder, "copy"));
    await host.download(join(folder, "copy"), join(folder, "back"));
    await run("cmp", join(folder, "source"), join(folder, "back"));

    const running = failure(host.exec("echo started; sleep 60", { onOutput: () => process.kill(pid()) }));
    expect((await running).code).toBe("SSH_CONNECTION_LOST");
    expect((await host.exec("echo again")).stdout).toBe("again\n");
    await host.close();
    await until(() => !isRunning(pid()));
  });

  test("that fails is reported with what it printed", async () => {
    expect(await failure(through("sh -c 'echo token expired >&2; exit 3'"))).toMatchObject({
      code: "SSH_UNREACHABLE",
      message: expect.stringContaining("exited with 3: token expired"),
    });
  });

  test("that is not installed is not waited for", async () => {
    expect(await failure(through(join(scratch(), "absent")))).toMatchObject({
      code: "SSH_CONFIG_INVALID",
      retryable: false,
    });
  });
});
