import { StringDecoder } from "node:string_decoder";
import type { Redactor } from "@longshore/core";
import type { HostContext } from "../connection/pool.js";
import type { ExecOptions, ExecResult } from "./options.js";
import type { Receiver } from "./process.js";

/** Sends a command's output wherever the caller wants it. */
export interface Capture extends Receiver {
  /** Resolves when every listener has had all of it. */
  flush(): Promise<void>;
  result(exitCode: number | null): ExecResult;
  /** What an error may show. */
  masked(): { stdout: string; stderr: string };
  close(): void;
}

const MAX_OUTPUT = 8 * 2 ** 20;

/** `fail` is called if a listener or the caller's stream fails. */
export function capture(
  { connection, emit }: HostContext,
  options: ExecOptions,
  redactor: Redactor,
  fail: (error: unknown) => void,
): Capture {
  const { onOutput, secretOutput, maxOutput = MAX_OUTPUT, stdout: sink } = options;
  const { subject } = connection.route;
  const announce = secretOutput ? undefined : emit;
  let open = true;

  function follow(stream: "stdout" | "stderr") {
    const tail = createTail(maxOutput);
    const deliver = (text: string) => {
      try {
        onOutput?.(text, stream);
        announce?.({
          type: "ssh.output",
          level: "debug",
          subject,
          stream,
          text,
          message: `${subject}: ${text.trimEnd()}`,
        });
      } catch (error) {
        fail(error);
      }
    };
    const live = (onOutput ?? announce) && createMaskedStream(redactor, deliver);
    return {
      ...tail,
      add: (data: Buffer): undefined => {
        if (!open) return;
        tail.add(data);
        live?.add(data);
      },
      end: () => live?.end(),
      masked: () => (secretOutput ? "" : redactor.text(tail.text(), { truncated: tail.truncated() })),
    };
  }

  const out = follow("stdout");
  const err = follow("stderr");
  let written = Promise.resolve();
  sink?.on("error", fail);

  return {
    stdout(data) {
      if (!sink || !open) return out.add(data);
      let done!: () => void;
      written = new Promise((resolve) => (done = resolve));
      const ready = sink.write(data, (error) => {
        if (error) fail(error);
        done();
      });
      return ready ? undefined : written;
    },
    stderr: err.add,
    flush() {
      out.end();
      err.end();
      return written;
    },
    result: (exitCode) => ({
      stdout: out.text(),
      stderr: err.text(),
      exitCode,
      ...((out.truncated() || err.truncated()) && { truncated: true }),
    }),
    masked: () => ({ stdout: out.masked(), stderr: err.masked() }),
    close() {
      open = false;
      sink?.off("error", fail);
    },
  };
}

/** The last `limit` bytes of a stream. */
export function createTail(limit: number) {
  const chunks: Buffer[] = [];
  let size = 0;
  let total = 0;
  return {
    add: (data: Buffer): void => {
      chunks.push(data);
      size += data.length;
      total += data.length;
      while (chunks[0] && size - chunks[0].length >= limit) size -= chunks.shift()?.length ?? 0;
    },
    truncated: () => total > limit,
    text(): string {
      const all = Buffer.concat(chunks);
      let start = Math.max(0, size - limit);
      // The cut may fall inside a character.
      while (total > limit && ((all[start] ?? 0) & 0xc0) === 0x80) start++;
      return all.toString("utf8", start);
    },
  };
}

/** Turns bytes into masked text. It buffers an incomplete character, and whatever may be the start of a secret. */
export function createMaskedStream(redactor: Redactor, deliver: (text: string) => void) {
  const decoder = new StringDecoder("utf8");
  const masked = redactor.stream();
  const forward = (text: string) => (text === "" ? undefined : deliver(text));
  return {
    add: (data: Buffer) => forward(masked.write(decoder.write(data))),
    end: () => forward(masked.write(decoder.end()) + masked.end()),
  };
}
