export interface HttpRequest {
  url: URL;
  /** Default: GET. */
  method?: "GET" | "HEAD" | "POST" | "PUT" | "PATCH" | "DELETE";
  headers?: Readonly<Record<string, string>>;
  /** The `Authorization` header, which is sent to the origin of `url` and to no other. */
  authorization?: string;
  /** A form that holds credentials. Like `authorization`, it never follows a redirect to another origin. */
  form?: string;
  /**
   * Content. A function is called anew each time that the request is sent, and needs a `content-length` header.
   * It may reuse a chunk's memory once it is asked for the next.
   */
  body?: Uint8Array | (() => AsyncIterable<Uint8Array>);
  /** Milliseconds to wait for the response, if that is longer than `stallTimeout`. */
  responseTimeout?: number;
  /** Values to redact if the server echoes them. */
  secrets?: readonly string[];
}

/** A response whose body must be read or discarded. No content encoding is undone. */
export interface HttpResponse {
  readonly request: HttpRequest;
  readonly status: number;
  readonly headers: Readonly<Record<string, string | undefined>>;
  /** Each step gives all the chunks that have come since the last. Leaving early discards the rest. */
  readonly body: AsyncIterable<Buffer[]>;
  discard(): void;
}

/** Response headers as Node and undici give them, with lower-case names. */
type Headers = Readonly<Record<string, string | string[] | undefined>>;

/** The delay that a `Retry-After` header asks for, in milliseconds. */
export function parseRetryAfter(headers: Headers, now: number): number | undefined {
  const value = String(headers["retry-after"] ?? "").trim();
  // A date is on the server's clock, so it is measured from the server's own Date where there is one.
  const delay = /^\d+(\.\d+)?$/.test(value)
    ? Number(value) * 1000
    : Date.parse(value) - (Date.parse(String(headers.date ?? "")) || now);
  return Number.isNaN(delay) ? undefined : Math.max(0, delay);
}

/** The messages of `Warning: 299 - "…"` headers (RFC 7234, section 5.5), unescaped and read as UTF-8. */
export function parseWarnings({ warning = "" }: Headers): string[] {
  return Array.from(String(warning).matchAll(/\b299 \S+ "((?:[^"\\]|\\.)*)"/g), ([, text = ""]) =>
    Buffer.from(text.replace(/\\(.)/g, "$1"), "latin1").toString(),
  );
}
