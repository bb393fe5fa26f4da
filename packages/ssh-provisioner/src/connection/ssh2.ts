// The boundary to ssh2: loading it, and every use of its private parts. The version is pinned because of those, and
// ssh2.test.ts fails if one of them moves.
import { LongshoreError, messageOf } from "@longshore/core";
import type ssh2 from "ssh2";
import type { Client, ClientChannel } from "ssh2";

export type Ssh2 = typeof ssh2;

/** ssh2 is CommonJS, and only its default export has every name. */
export async function loadSsh2(): Promise<Ssh2> {
  try {
    return (await import("ssh2")).default;
  } catch (cause) {
    const message = `Cannot load ssh2: ${messageOf(cause)}. In a bundle that is an ES module, define require and __dirname, or keep ssh2 external.`;
    throw new LongshoreError("SSH_UNSUPPORTED", message, { cause });
  }
}

interface PrivateClient {
  _remoteVer: string;
  _protocol: { signal(channel: number, name: string): void };
  _chanMgr: { _cur: number; get(id: number): unknown };
}

const internals = (client: Client) => client as unknown as PrivateClient;

/** The server's name for itself, such as `OpenSSH_10.0` or `dropbear_2022.83`. */
export const serverSoftware = (client: Client): string => internals(client)._remoteVer;

/** ssh2's own `signal()` does nothing once standard input is closed. */
export function sendSignal(client: Client, channel: ClientChannel, name: string): void {
  const { id, state } = channel.outgoing as { id: number; state: string };
  if (state === "open" || state === "eof") internals(client)._protocol.signal(id, name);
}

/**
 * Call it right after asking for a channel. When the request fails, the result tells whether the server closed the
 * channel without an answer, which ssh2 reports in the same words as a refusal.
 */
export function watchLastChannel(client: Client): () => boolean {
  const channels = internals(client)._chanMgr;
  const id = channels._cur;
  return () => channels.get(id) === undefined;
}
