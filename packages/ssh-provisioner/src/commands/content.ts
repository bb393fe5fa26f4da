import { abortable, is, isSecret, type MaybeSecret, reveal } from "@longshore/core";

/** A string, bytes, or a stream of them: a Node stream, a web stream or any async iterable. */
export type Content = MaybeSecret<string | Uint8Array> | AsyncIterable<string | Uint8Array>;

export const isStream = (value: unknown): value is AsyncIterable<string | Uint8Array> =>
  typeof value === "object" && value !== null && Symbol.asyncIterator in value;

export const isData = (value: unknown): boolean =>
  isSecret(value) ? isData(value.reveal()) : typeof value === "string" || value instanceof Uint8Array;

/** Also refuses a secret that was turned into a string, which would reach the host as `[secret]`. */
export const userData =
  (validator: is.Validator): is.Validator =>
  (value, path) => {
    const issues = validator(value, path);
    return issues.length > 0 || isStream(value) ? issues : is.data(value, path);
  };

export const contentValidator = userData(
  is.rule((value) => isData(value) || isStream(value), "a string, bytes, a secret() or a stream"),
);

export const toBuffer = (data: string | Uint8Array): Buffer =>
  typeof data === "string" ? Buffer.from(data) : Buffer.from(data.buffer, data.byteOffset, data.byteLength);

type NodeStream = { on(event: "error", listener: () => void): unknown; destroy(): unknown };
const isNodeStream = (value: unknown): value is NodeStream => is.hasMethods(value, "on", "destroy");

/**
 * Takes charge of a stream until `work` is over. A Node stream that fails before it is read would otherwise end
 * the process, and one that is never read would stay open.
 */
export async function withContent<T>(content: unknown, work: () => Promise<T>): Promise<T> {
  if (!isNodeStream(content)) return work();
  content.on("error", () => undefined);
  try {
    return await work();
  } finally {
    content.destroy();
  }
}

/** The bytes of some content. It stops on `signal` even while a stream is silent. */
export async function* toChunks(content: Content, signal: AbortSignal | undefined): AsyncGenerator<Buffer> {
  if (!isStream(content)) {
    yield toBuffer(reveal(content));
    return;
  }
  const source = content[Symbol.asyncIterator]();
  try {
    for (;;) {
      const next = await abortable(source.next(), signal);
      if (next.done) return;
      yield toBuffer(next.value);
    }
  } finally {
    // Not awaited, since it queues behind a read that may never end.
    source.return?.().catch(() => undefined);
  }
}
