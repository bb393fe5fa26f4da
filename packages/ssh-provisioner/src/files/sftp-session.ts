import { abortable } from "@longshore/core";
import { isRecord, linkAbort, throwIfAborted } from "@longshore/core/internal";
import type { SFTPWrapper } from "ssh2";
import { lost, type Transport } from "../connection/transport.js";

type Request<T> = (sftp: SFTPWrapper, done: (error: Error | null | undefined, value?: T) => void) => void;

/** A reference to a connection's single SFTP channel. */
export interface Sftp {
  /** Makes one request. ssh2 never answers once the channel is gone, and this rejects then. */
  call: <T = undefined>(request: Request<T>) => Promise<T>;
  /** The last release closes the channel, which frees its session for commands. */
  release(): void;
}

/** The status of a request that the server refused. Undefined for any other error. */
export const sftpStatus = (error: unknown): number | undefined =>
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
  const channel = await transport.sessions.open<SFTPWrapper>((opened) => transport.client.sftp(opened), {
    repeatable: true,
  });
  const { signal: ended, abort, release } = linkAbort(transport.ended);
  channel.on("error", (error: Error) => abort(lost(subject, error)));
  // Ahead of ssh2's own "No response from server" for what is in flight.
  for (const event of ["end", "close"])
    channel.prependListener(event, () => abort(lost(subject, new Error("its SFTP server ended"))));
  channel.once("close", release);
  return { channel, ended };
}

// OpenSSH takes 255 KiB in one request. ssh2 splits it for servers that take less.
const WRITE_SIZE = 250_000;
const READ_SIZE = 64 * 1024;
// More than the 2 MiB that a channel's window allows, so the connection is never idle.
const IN_FLIGHT = 3 * 2 ** 20;

/** Writes to an open file, with many requests in flight. */
export async function writeChunks(
  sftp: Sftp,
  handle: Buffer,
  chunks: AsyncIterable<Buffer>,
  signal: AbortSignal,
  sent: (bytes: number) => void,
): Promise<void> {
  const pending: Promise<number>[] = [];
  let position = 0;
  let confirmed = 0;
  const confirm = async () => {
    const bytes = (await pending.shift()) ?? 0;
    confirmed += bytes;
    sent(bytes);
  };
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at += WRITE_SIZE) {
      throwIfAborted(signal);
      // A copy, since the chunk is reused, and ssh2 may send the rest of a split request later.
      const piece = Buffer.from(chunk.subarray(at, at + WRITE_SIZE));
      const write = sftp
        .call((channel, done) => channel.write(handle, piece, 0, piece.length, position, done))
        .then(() => piece.length);
      write.catch(() => undefined);
      pending.push(write);
      position += piece.length;
      while (position - confirmed > IN_FLIGHT || pending.length > 256) await confirm();
    }
  }
  while (pending.length > 0) await confirm();
}

/** Reads a file to its end. `size` only tells how far to read ahead. */
export async function* readChunks(
  sftp: Sftp,
  path: string,
  size: number,
  signal: AbortSignal,
): AsyncGenerator<Buffer> {
  const handle = await sftp.call<Buffer>((channel, done) => channel.open(path, "r", done));

  /** A server may answer with less than was asked for, and only an empty answer is the end. */
  async function block(position: number): Promise<Buffer> {
    const data = Buffer.allocUnsafe(READ_SIZE);
    let filled = 0;
    for (let got = 1; got > 0 && filled < READ_SIZE; filled += got) {
      got = await sftp.call<number>((channel, done) =>
        channel.read(handle, data, filled, READ_SIZE - filled, position + filled, done),
      );
    }
    return data.subarray(0, filled);
  }

  try {
    const ahead: Promise<Buffer>[] = [];
    for (let position = 0; ; ) {
      throwIfAborted(signal);
      while (ahead.length === 0 || (position <= size && ahead.length < IN_FLIGHT / READ_SIZE)) {
        const reading = block(position);
        reading.catch(() => undefined);
        ahead.push(reading);
        position += READ_SIZE;
      }
      const data = await (ahead.shift() as Promise<Buffer>);
      yield data;
      if (data.length < READ_SIZE) return;
    }
  } finally {
    sftp.call((channel, done) => channel.close(handle, done)).catch(() => undefined);
  }
}
