// The byte stream under a connection: a TCP socket, or the pipes of a `ProxyCommand`.
import { spawn } from "node:child_process";
import { connect } from "node:net";
import { Duplex } from "node:stream";
import { LongshoreError } from "@longshore/core";
import { userShell } from "./config.js";
import type { Route } from "./route.js";

export const openSocket = (route: Route): Duplex =>
  batchWrites(route.proxyCommand === undefined ? connectTcp(route) : spawnProxy(route.proxyCommand, route));

// With Nagle's algorithm on, every request would wait for a delayed acknowledgement.
const connectTcp = ({ host, port, family, localAddress }: Route) =>
  connect({ host, port, family, localAddress }).setNoDelay(true);

/** ssh2 writes a packet in three pieces. Corking sends all that one tick wrote in one system call. */
function batchWrites(socket: Duplex): Duplex {
  const write = socket.write.bind(socket);
  socket.write = (data: Uint8Array) => {
    if (socket.writableCorked === 0) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    return write(data);
  };
  return socket;
}

function spawnProxy(command: string, { subject }: Route): Duplex {
  const child = spawn(userShell(), ["-c", `exec ${command}`]);
  const { stdin, stdout, stderr } = child;
  const socket = new Duplex({
    read: () => stdout.resume(),
    // A failed write means that the command has exited, and its exit says why.
    writev: (chunks, done) =>
      stdin.write(Buffer.concat(chunks.map(({ chunk }) => chunk as Buffer)), () => done()),
    final: (done) => stdin.end(() => done()),
    destroy(error, done) {
      for (const pipe of [stdin, stdout, stderr]) pipe.destroy();
      child.kill("SIGHUP");
      child.unref();
      done(error);
    },
  });
  let errors = "";
  stdin.on("error", () => undefined);
  stdout.on("data", (data: Buffer) => socket.push(data) || stdout.pause());
  stderr.setEncoding("utf8").on("data", (text: string) => (errors = (errors + text).slice(-500)));
  child.on("error", (error) => socket.destroy(error));

  // The child's "close" would also wait for a daemon that has inherited its stderr.
  const exited = new Promise<number | null>((resolve) => child.once("exit", resolve));
  stdout.once("end", () => {
    void exited.then((code) =>
      setImmediate(() => {
        const why = `its ProxyCommand exited with ${code ?? child.signalCode ?? ""}${errors && `: ${errors.trim()}`}`;
        // A shell exits with these if it cannot run the program, which no retry will change.
        const cannotRun = code === 126 || code === 127;
        const message = `Cannot connect to ${subject}: ${why}. Install the program, or fix the SSH config.`;
        socket.destroy(
          cannotRun ? new LongshoreError("SSH_CONFIG_INVALID", message, { subject }) : new Error(why),
        );
      }),
    );
  });
  return socket;
}

const SILENT_PROBES = 4;

/**
 * Calls `dead` when nothing has arrived for four keepalive probes. Any data counts, since on a slow network the answer
 * to a probe queues behind a transfer. Returns the function that stops watching.
 */
export function watchSilence(socket: Duplex, interval: number, dead: (silence: number) => void): () => void {
  let silent = 0;
  socket.on("data", () => (silent = 0));
  const timer = setInterval(() => {
    if (silent++ === SILENT_PROBES) dead(interval * SILENT_PROBES);
  }, interval);
  return () => clearInterval(timer);
}
