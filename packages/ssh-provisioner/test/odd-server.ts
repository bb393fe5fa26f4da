import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import ssh2, { type Connection, type ServerChannel, type Session } from "ssh2";
import { later, run, scratch } from "./hosts.js";

/** A server that does what OpenSSH never would. It lets anyone in. */
export async function startOddServer(serve: (session: Session, client: Connection) => void) {
  // ssh2's own generator makes a key that it cannot read now and then.
  const key = join(scratch(), "key");
  await run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key);
  const server = new ssh2.Server({ hostKeys: [readFileSync(key)] }, (client) => {
    client.on("error", () => undefined);
    client.on("authentication", (context) => context.accept());
    client.on("session", (accept) => serve(accept(), client));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  later(() => server.close());
  return {
    host: "127.0.0.1",
    port: (server.address() as AddressInfo).port,
    hostKey: readFileSync(`${key}.pub`, "utf8"),
  };
}

/** Closes a session without answering its request, as Dropbear does when another session ends. */
export function closeUnanswered(client: Connection, accept: () => ServerChannel): void {
  (client as unknown as { _protocol: { channelSuccess: () => void } })._protocol.channelSuccess = () =>
    undefined;
  accept().close();
}
