import { once } from "node:events";
import { readFileSync } from "node:fs";
import ssh2, { type Client, type ClientChannel, type ConnectConfig } from "ssh2";
import { expect, test, vi } from "vitest";
import { later, sshd } from "../../test/hosts.js";
import { closeUnanswered, startOddServer } from "../../test/odd-server.js";
import { sendSignal, serverSoftware, watchLastChannel } from "./ssh2.js";

async function connectTo({ host, port, username = "any", privateKey }: ConnectConfig): Promise<Client> {
  const client = new ssh2.Client().connect({ host, port, username, privateKey });
  later(() => client.end());
  await once(client, "ready");
  return client;
}

test("ssh2 is pinned to the version that is installed", () => {
  const manifest = (path: string) =>
    JSON.parse(readFileSync(new URL(path, import.meta.url), "utf8")) as {
      version: string;
      dependencies: { ssh2: string };
    };
  expect(manifest("../../package.json").dependencies.ssh2).toBe(
    manifest("../../node_modules/ssh2/package.json").version,
  );
});

test("the server's software is known, and a signal is sent even after standard input is closed", async () => {
  const client = await connectTo((await sshd()).connection);
  const sent = vi.spyOn(Reflect.get(client, "_protocol") as { signal(): void }, "signal");
  const channel = await new Promise<ClientChannel>((resolve) =>
    client.exec("exec sleep 60", (_, opened) => resolve(opened)),
  );
  await once(channel.end(), "finish");
  sendSignal(client, channel, "KILL");
  expect(sent).toHaveBeenCalledExactlyOnceWith(expect.any(Number), "KILL");
  expect(serverSoftware(client)).toMatch(/^OpenSSH_/);
});

test.for([
  ["refuses", false],
  ["closes", true],
] as const)("a server that %s a session is told apart from the other kind", async ([, closes]) => {
  const client = await connectTo(
    await startOddServer((session, client) =>
      session.on("exec", (accept, reject) => (closes ? closeUnanswered(client, accept) : reject())),
    ),
  );
  const closed = await new Promise((resolve) => {
    client.exec("any", () => resolve(wasClosed()));
    const wasClosed = watchLastChannel(client);
  });
  expect(closed).toBe(closes);
});
