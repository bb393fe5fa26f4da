import { abortable } from "@longshore/core";
import { isRecord, linkAbort } from "@longshore/core/internal";
import type { SFTPWrapper } from "ssh2";
import { lost, type Transport } from "../connection/dial.js";

type Request<T> = (sftp: SFTPWrapper, done: (error: Error | null | undefined, value?: T) => void) => void;

/** A share in a connection's one SFTP channel. */
export interface Sftp {
  /** Makes one request. ssh2 never answers once the channel is gone, and this rejects then. */
  call: <T = undefined>(request: Request<T>) => Promise<T>;
  /** The last share closes the channel, which frees its session for commands. */
  release(): void;
}

/** The status of a request that the server refused. Undefined for any other error. */
export const statusOf = (error: unknown): number | undefined =>
  isRecord(error) && typeof error.code === "number" ? error.code : undefined;

interface Shared {
  opening: Promise<{ channel: SFTPWrapper; ended: AbortSignal }>;
  users: number;
}

const channels = new WeakMap<Transport, Shared>();

export async function shareSftp(transport: Transport, subject: string, signal: AbortSignal): Promise<Sftp> {
  const shared = channels.get(transport) ?? { opening: open(transport, subject), users: 0 };
  channels.set(transport, shared);
  shared.users++;
  const release = () => {
    if (--shared.users > 0) return;
    channels.delete(transport);
    shared.opening.then(
      ({ channel }) => channel.end(),
      () => undefined,
    );
  };
  const { channel, ended } = await abortable(shared.opening, signal).catch((error: unknown) => {
    release();
    throw error;
  });

  return {
    call: <T>(request: Request<T>) =>
      abortable(
        new Promise<T>((resolve, reject) =>
          request(channel, (error, value) => (error ? reject(error) : resolve(value as T))),
        ),
        ended,
      ),
    release,
  };
}

async function open(transport: Transport, subject: string): Shared["opening"] {
  const channel = await transport.sessions.open<SFTPWrapper>((opened) => transport.client.sftp(opened));
  const { signal: ended, abort, release } = linkAbort(transport.ended);
  channel.on("error", (error: Error) => abort(lost(subject, error)));
  // Ahead of ssh2's own "No response from server" for what is in flight.
  for (const event of ["end", "close"])
    channel.prependListener(event, () => abort(lost(subject, new Error("its SFTP server ended"))));
  channel.once("close", release);
  return { channel, ended };
}
