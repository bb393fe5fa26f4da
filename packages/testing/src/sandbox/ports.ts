import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { messageOf } from "@longshore/core";
import { retry } from "@longshore/waiter";

/** Starts a server on a free loopback port, and on another if someone takes that one first. */
export function onFreePort<T>(start: (port: number) => Promise<T>): Promise<T> {
  return retry(async () => start(await freePort()), {
    attempts: 20,
    backoff: { initial: 0 },
    retryIf: (error) => /address already in use/i.test(messageOf(error)),
  });
}

async function freePort(): Promise<number> {
  // Below the range of outgoing connections, one of which could take the port while its server restarts.
  const port = randomInt(20_000, 30_000);
  const server = createServer().listen(port, "127.0.0.1");
  await once(server, "listening");
  await once(server.close(), "close");
  return port;
}
