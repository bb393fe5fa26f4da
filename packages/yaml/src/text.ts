// The entry point `@longshore/yaml/text`. It does not load the parser, so it is cheap to import.
import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { LongshoreError, messageOf } from "@longshore/core";
import { codeOf, formatBytes, throwIfAborted } from "@longshore/core/internal";

/** A position in the input. */
export interface Origin {
  /** A file, a chart's template, or the place of an inline source such as `manifests[2]`. */
  file: string;
  /** Counted from 1. In a template, it is a line of the rendered text. */
  line?: number;
}

/** `app.yaml:12`, as editors and terminals link it. */
export function formatOrigin({ file, line }: Origin): string {
  return line === undefined ? file : `${file}:${line}`;
}

/** The error for text that cannot be read. `problem` never quotes the text, which may be a Secret's. */
export function invalidAt(origin: Origin, problem: string): LongshoreError<Origin> {
  const subject = formatOrigin(origin);
  return new LongshoreError("MANIFEST_INVALID", `${subject}: ${problem}`, { subject, details: origin });
}

/** The most that one manifest or values file may hold. */
export const MAX_TEXT_BYTES = 64 * 1024 * 1024;

/** Reads a manifest or values file. It counts as it reads, since a pipe or a device has no size to ask for. */
export async function readText(file: string, signal?: AbortSignal): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of createReadStream(file, { signal, highWaterMark: 1 << 18 })) {
      size += (chunk as Buffer).length;
      chunks.push(chunk as Buffer);
      if (size > MAX_TEXT_BYTES) break;
    }
  } catch (error) {
    throwIfAborted(signal);
    throw unreadable(file, error);
  }
  return decodeText(Buffer.concat(chunks), file);
}

/** The error for a path that the file system refused. */
export function unreadable(path: string, cause: unknown): LongshoreError {
  const problem =
    codeOf(cause) === "ENOENT"
      ? `there is no such file or directory. A relative path starts at ${process.cwd()}`
      : messageOf(cause);
  return new LongshoreError("MANIFEST_UNREADABLE", `Cannot read ${path}: ${problem}.`, {
    subject: path,
    cause,
  });
}

/** Text with `\n` line ends and no byte order marks, from UTF-8 or UTF-16. */
export function decodeText(input: Uint8Array | string, file: string): string {
  if (input.length > MAX_TEXT_BYTES) {
    const message = `${file} is larger than the limit of ${formatBytes(MAX_TEXT_BYTES)}. Split it into several files.`;
    throw new LongshoreError("MANIFEST_TOO_LARGE", message, { subject: file });
  }
  const text = typeof input === "string" ? input : decode(input, file);
  // Files that were joined with `cat` have a mark at the start of each part, and not only of the first.
  return text.replace(/\r\n?/g, "\n").replace(/^\uFEFF+/gm, "");
}

function decode(bytes: Uint8Array, file: string): string {
  const encoding = detectEncoding(bytes);
  const text = new TextDecoder(encoding).decode(bytes);
  const broken = encoding === "utf-8" ? !isUtf8(bytes) : bytes.length % 2 === 1;
  const at = broken ? text.indexOf("\uFFFD") : text.indexOf("\0");
  if (at === -1) return text;
  const line = text.slice(0, at).split("\n").length;
  throw invalidAt({ file, line }, "this is neither UTF-8 nor UTF-16 text. Save the file as UTF-8.");
}

/** YAML 1.2, section 5.2: without a mark, the first character is ASCII, so its zero byte gives the order. */
function detectEncoding([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || first === 0) return "utf-16be";
  return "utf-8";
}

/** Whether a string is YAML or JSON, as opposed to a path. */
export const isInline = (source: string): boolean => /[\r\n]|^\s*\{/.test(source);
