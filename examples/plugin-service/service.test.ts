import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { startSshServer } from "@longshore/testing";
import { createStack, fileState, type ProgramFor } from "longshore";
import { ssh } from "longshore/ssh-provisioner";
import { expect, test } from "vitest";
import { service } from "./service.ts";

// The test's host has no systemd. A unit is active while a file of its name exists.
const SYSTEMCTL = `#!/bin/sh
case $1 in
  is-active) test -e "$HOME/$3" ;;
  restart) cat "$HOME/app.conf" >>"$HOME/$3" ;;
  stop) rm -f "$HOME/$3" ;;
esac`;

test("a service shares the ssh() plugin's connection, restarts after a repair, and stores no key", async ({
  onTestFinished,
}) => {
  const server = await startSshServer({
    config: ['ForceCommand PATH=$HOME/bin:$PATH; eval "$SSH_ORIGINAL_COMMAND"'],
  });
  onTestFinished(() => server.stop());
  const { connection, directory: home } = server;
  await mkdir(`${home}/bin`);
  await writeFile(`${home}/bin/systemctl`, SYSTEMCTL, { mode: 0o755 });

  const hosts = ssh();
  const stack = createStack({
    name: "app",
    plugins: [hosts, service({ ssh: hosts })],
    state: fileState(`${home}/state`),
  });
  const program: ProgramFor<typeof stack> = async ({ ssh, service }) => {
    const conf = await ssh.file("conf", { connection, dest: `${home}/app.conf`, content: "port=80\n" });
    await service.running("app", { connection, unit: "app.service", restartOn: [conf.changeId] });
  };
  const starts = () => readFile(`${home}/app.service`, "utf8");

  await stack.up(program);
  expect(server.log().match(/^Accepted publickey /gm)).toHaveLength(1);
  expect((await stack.up(program, { refresh: true })).changes).toEqual([]);
  await rm(`${home}/app.conf`);
  await stack.up(program, { refresh: true });
  expect(await starts()).toBe("port=80\nport=80\n");

  const files = await readdir(`${home}/state`, { recursive: true, withFileTypes: true });
  const stored = files
    .filter((file) => file.isFile())
    .map((file) => readFile(`${file.parentPath}/${file.name}`, "utf8"));
  const state = (await Promise.all(stored)).join();
  expect([state.includes("app.service"), state.includes("PRIVATE KEY")]).toEqual([true, false]);

  await stack.destroy();
  await expect(starts()).rejects.toThrow("ENOENT");
});
