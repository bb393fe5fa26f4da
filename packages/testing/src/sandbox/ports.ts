import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";
import { messageOf } from "@longshore/core";
import { retry } from "@longshore/waiter";
import type { Sandbox } from "./sandbox.js";

/** Starts a server on a free loopback port, and on another if someone takes that one first. */
export function onFreePort<T>(sandbox: Sandbox, start: (port: number) => Promise<T>): Promise<T> {
  // Below the range of outgoing connections, one of which could take the port while its server restarts.
  return retry(async () => start(await reservePort(sandbox, randomInt(20_000, 30_000))), {
    attempts: 20,
    backoff: { initial: 0 },
    retryIf: (error) => /EADDRINUSE|address already in use/i.test(messageOf(error)),
  });
}

/**
 * Keeps a TCP port from every other sandbox, by holding the UDP port of the same number until this one closes.
 * Otherwise another server could take it before ours listens, or during a restart, and answer in its place.
 */
export async function reservePort(sandbox: Sandbox, port: number): Promise<number> {
  const reservation = createSocket("udp4").unref();
  const bound = once(reservation.bind({ port, address: "127.0.0.1", exclusive: true }), "listening");
  await bound.finally(() => sandbox.defer(() => reservation.close()));
  const server = createServer().listen(port, "127.0.0.1");
  await once(server, "listening");
  await once(server.close(), "close");
  return port;
}
