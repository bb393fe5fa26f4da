import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findProgram } from "@longshore/testing";
import { later, noBusybox, noUsers, run } from "./hosts.js";
import { plant, read } from "./trees.js";

/** Why the tests of Dropbear are skipped. CI must run them. */
export const noDropbear = process.env.CI
  ? undefined
  : (noUsers ?? noBusybox ?? (await findProgram("dropbear").then(() => undefined, String)));

/**
 * Dropbear with nothing on its PATH but BusyBox, as on a router or a small image. It reads authorized_keys from the
 * home in /etc/passwd, so each connection gets a mount namespace with a passwd of its own.
 */
export async function startDropbear(username: "root" | "deploy") {
  const dropbear = await findProgram("dropbear");
  const root = fs.mkdtempSync(join(tmpdir(), "longshore-dropbear-"));
  later(() => fs.rmSync(root, { recursive: true, force: true }));
  const at = (name: string) => join(root, name);
  const id = username === "root" ? 0 : 61_000;

  await run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", at("key"));
  const printed = await run("dropbearkey", "-t", "ed25519", "-f", at("host_key"));
  const passwd = `${username}:x:${id}:${id}::${at("home")}:/bin/sh\n`;
  plant({ passwd, "bin/": "", "home/.ssh/authorized_keys": read(at("key.pub")) }, root);
  await run("busybox", "--install", "-s", at("bin"));
  await run("chown", "-R", `${id}:${id}`, at("home"));
  fs.chmodSync(root, 0o755);

  const forced = `PATH=${at("bin")} exec ${at("bin/sh")} -c "$SSH_ORIGINAL_COMMAND"`;
  const mount = [
    "--mount",
    "--propagation",
    "private",
    "sh",
    "-c",
    'mount --bind "$0" /etc/passwd && exec "$@"',
  ];
  const server = createServer({ pauseOnConnect: true, noDelay: true }, (socket) => {
    const args = [...mount, at("passwd"), dropbear, "-i", "-s", "-r", at("host_key"), "-c", forced];
    const child = spawn("unshare", args, { stdio: [socket, socket, "ignore"] });
    socket.destroy();
    later(() => child.kill());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  later(() => server.close());
  const { port } = server.address() as AddressInfo;
  const hostKey = /^ssh-ed25519 \S+/m.exec(printed)?.[0];
  return {
    home: at("home"),
    port,
    connection: { host: "127.0.0.1", port, username, privateKey: at("key"), hostKey },
  };
}
