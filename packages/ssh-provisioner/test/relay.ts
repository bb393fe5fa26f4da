import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { Transform } from "node:stream";
import { later } from "./hosts.js";

const delayed = (latency: number) =>
  new Transform({ transform: (data: Buffer, _, done) => void setTimeout(() => done(null, data), latency) });

/** A TCP relay to a local port, which a test can break. `latency` delays the server's answers. */
export async function startRelay(target: number, { latency = 0 } = {}) {
  const sockets = new Set<Socket>();
  const relay = {
    port: 0,
    /** Where new connections go. Without one, they are reset, as by a host that is booting. */
    target: target as number | undefined,
    connections: 0,
    /** The link is cut once this many more bytes have passed, either way. */
    budget: Infinity,
    cut: () => sockets.forEach((socket) => socket.resetAndDestroy()),
    /** Lets nothing more through, and tells neither side. */
    freeze: () => sockets.forEach((socket) => socket.unpipe().pause()),
  };
  const server = createServer({ noDelay: true }, (near) => {
    relay.connections++;
    near.on("error", () => undefined);
    if (relay.target === undefined) return void near.resetAndDestroy();
    const far = connect({ host: "127.0.0.1", port: relay.target, noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(from);
      from.on("error", () => to.destroy()).on("close", () => sockets.delete(from));
      from.on("end", () => sockets.delete(to));
      (latency > 0 && from === far ? from.pipe(delayed(latency)) : from).pipe(to);
      from.on("data", (data: Buffer) => {
        if ((relay.budget -= data.length) > 0) return;
        relay.budget = Infinity;
        relay.cut();
      });
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  relay.port = (server.address() as AddressInfo).port;
  later(() => {
    sockets.forEach((socket) => socket.destroy());
    server.close();
  });
  return relay;
}
