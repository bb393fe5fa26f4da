import { PassThrough, type Readable, type Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { linkAbort } from "@longshore/core/internal";

/**
 * Ties a pull to the caller's stream from the start, so that neither outlives the other: a pull that fails
 * destroys the stream, whose reader would else wait for ever, and a stream that fails cancels the pull.
 */
export async function pipeTar<T>(
  to: NodeJS.WritableStream,
  parent: AbortSignal | undefined,
  pull: (signal: AbortSignal, send: (tar: Readable) => Promise<void>) => Promise<T>,
): Promise<T> {
  const { signal, abort, release } = linkAbort(parent);
  const gate = new PassThrough();
  const delivered = pipeline(gate, to).catch((cause: unknown) => {
    const message = `The stream for the tar failed: ${messageOf(cause)}. Check what reads from it.`;
    const error = isLongshoreError(cause)
      ? cause
      : new LongshoreError("REGISTRY_STREAM_FAILED", message, { cause });
    abort(error);
    throw error;
  });
  delivered.catch(() => undefined);
  try {
    return await pull(signal, async (tar) => {
      // Whichever side fails, `delivered` tells of it.
      await pipeline(tar, gate).catch(() => undefined);
      await delivered;
    });
  } catch (error) {
    for (const stream of [gate, to as Partial<Writable>]) stream.destroy?.(error as Error);
    throw error;
  } finally {
    release();
  }
}
