import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { chmod, mkdir, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { formatBytes, throwIfAborted } from "@longshore/core/internal";
import { retry } from "@longshore/waiter";
import { run } from "../sandbox/process.js";
import type { Release } from "./catalog.js";
import type { ReportProgress } from "../options.js";

interface Context {
  /** An empty directory on the file system of the destination. */
  scratch: string;
  /** Serves `https://HOST/PATH` as `MIRROR/HOST/PATH`. */
  mirror?: string;
  signal?: AbortSignal;
  report: ReportProgress;
}

/** Downloads a release, checks it against its published checksum, and only then puts the program at `to`. */
export async function installRelease(release: Release, to: string, context: Context): Promise<void> {
  const { scratch, report } = context;
  const name = basename(release.url);
  const file = join(scratch, "download");
  report("testing.installing", `Downloading ${name} from ${new URL(locate(release.url, context)).host}`);

  const published = checksumOf(name, await get(release.checksums, context, (response) => response.text()));
  const actual = await get(release.url, context, (response) => save(response, file, name, report));
  if (actual !== published) {
    throw new LongshoreError(
      "TESTING_CHECKSUM_MISMATCH",
      `${name} has the SHA-256 ${actual}, but ${release.checksums} gives ${published ?? "none for it"}. Nothing was installed. Check the proxy or mirror that served it.`,
      { subject: release.url },
    );
  }

  if (release.member) await run(["tar", "-xzf", file, "--no-same-owner", "-C", scratch, release.member]);
  await mkdir(dirname(to), { recursive: true });
  await rename(release.member ? join(scratch, release.member) : file, to);
  await chmod(to, 0o755);
  await rm(file, { force: true });
}

const locate = (url: string, { mirror }: Context) =>
  mirror ? `${mirror.replace(/\/$/, "")}/${url.slice("https://".length)}` : url;

function get<T>(url: string, context: Context, read: (response: Response) => Promise<T>): Promise<T> {
  const { signal } = context;
  const failure = (why: string, retryable: boolean) =>
    new LongshoreError(
      "TESTING_INSTALL_FAILED",
      `Could not download ${url}${context.mirror ? " from the mirror" : ""}: ${why}. Check the network, install micromamba, or put the program on PATH.`,
      { subject: url, retryable },
    );

  const attempt = async () => {
    try {
      const response = await fetch(locate(url, context), { signal });
      if (response.ok) return await read(response);
      await response.body?.cancel();
      throw failure(`HTTP ${response.status}`, response.status >= 500 || response.status === 429);
    } catch (error) {
      throwIfAborted(signal);
      if (isLongshoreError(error)) throw error;
      throw failure(messageOf(error instanceof Error ? (error.cause ?? error) : error), true);
    }
  };
  return retry(attempt, { attempts: 3, signal });
}

/** Writes a response to a file, and returns its SHA-256. */
async function save(response: Response, file: string, name: string, report: ReportProgress): Promise<string> {
  const hash = createHash("sha256");
  const total = Number(response.headers.get("content-length")) || undefined;
  const step = total ? total / 5 : 16 * 2 ** 20;
  let done = 0;

  async function* chunks() {
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      hash.update(chunk);
      const before = done;
      done += chunk.length;
      if (Math.floor(done / step) > Math.floor(before / step)) {
        const amount = formatBytes(done) + (total ? ` of ${formatBytes(total)}` : "");
        report("testing.progress", `Downloaded ${amount} of ${name}`, { done, total });
      }
      yield chunk;
    }
  }
  await pipeline(chunks, createWriteStream(file));
  return hash.digest("hex");
}

function checksumOf(name: string, list: string): string | undefined {
  for (const [, sum, file] of list.matchAll(/^([0-9a-f]{64})(?:[ \t]+\*?(\S+))?[ \t\r]*$/gm)) {
    if (file === undefined || basename(file) === name) return sum;
  }
  return undefined;
}
