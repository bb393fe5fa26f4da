import type { OnReadOpts, Socket } from "node:net";

const SLAB = 512 * 1024;
/** A slab with less space than this is full. It is the size of a TLS record. */
const MIN_FREE = 16 * 1024;
const MAX_KEPT = 64;

/**
 * Slabs of memory for sockets to read into, again and again. By itself Node puts every read in fresh memory,
 * and TLS reads 16 KiB at a time. On a fast link, collecting those and handling each costs more than hashing:
 * without the pool, a pull over loopback takes over a tenth more CPU time.
 */
export interface ReadBuffers {
  /** Opens a socket with the `onread` option. It stays an ordinary readable stream, with larger chunks. */
  attach(open: (onread: OnReadOpts) => Socket): Socket;
  /** Gives back a chunk that nothing refers to any more. A slab that does not come back whole is simply collected. */
  recycle(chunk: Uint8Array): void;
}

export function createReadBuffers(): ReadBuffers {
  const free: Buffer[] = [];
  /** How many bytes of each slab in use have yet to come back. */
  const outstanding = new WeakMap<ArrayBufferLike, number>();

  function take(): Buffer {
    const slab = free.pop() ?? Buffer.allocUnsafeSlow(SLAB);
    outstanding.set(slab.buffer, SLAB);
    return slab;
  }

  function recycle({ buffer, length }: Uint8Array): void {
    const before = outstanding.get(buffer);
    if (before === undefined) return;
    outstanding.set(buffer, before - length);
    if (before > length) return;
    outstanding.delete(buffer);
    if (free.length < MAX_KEPT) free.push(Buffer.from(buffer));
  }

  function attach(open: (onread: OnReadOpts) => Socket): Socket {
    let slab = take();
    let pushed = 0;
    let filled = 0;
    let soon: NodeJS.Immediate | undefined;
    const unread: number[] = [];

    /** Whether the stream wants more. */
    function flush(): boolean {
      clearImmediate(soon);
      soon = undefined;
      const chunk = slab.subarray(pushed, filled);
      pushed = filled;
      if (chunk.length === 0) return true;
      unread.push(chunk.length);
      return push(chunk);
    }

    const socket = open({
      buffer: () => slab.subarray(filled),
      callback(length) {
        filled += length;
        if (SLAB - filled >= MIN_FREE) {
          // What else arrives in this turn of the event loop joins the same chunk.
          soon ??= setImmediate(() => flush() || socket.pause());
          return true;
        }
        const wanted = flush();
        if (filled < SLAB) recycle(slab.subarray(filled));
        slab = take();
        pushed = filled = 0;
        return wanted;
      },
    });
    const push = socket.push.bind(socket);
    const read = socket.read.bind(socket);
    // Asked for all that it has, a stream joins its chunks in fresh memory.
    socket.read = (size): unknown =>
      read(size ?? Math.min(unread.shift() ?? Infinity, socket.readableLength));
    // Node itself pushes only the end of the stream, which must not overtake what is held here.
    socket.push = (end) => {
      flush();
      return push(end);
    };
    return socket;
  }

  return { attach, recycle };
}
