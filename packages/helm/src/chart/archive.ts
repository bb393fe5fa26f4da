import { posix } from "node:path";
import { promisify } from "node:util";
import { gunzip, gzipSync } from "node:zlib";
import { isLongshoreError, messageOf } from "@longshore/core";
import { codeOf } from "@longshore/core/internal";
import { type Budget, invalidChart, MAX_CHART_BYTES, MAX_CHART_FILES, tooLarge } from "./limits.js";
import type { ChartFiles } from "./types.js";

const BLOCK = 512;

/** The files of a packaged chart, in memory: nothing of an archive is ever written to disk under its own name. */
export async function unpackChart(archive: Uint8Array, budget: Budget): Promise<ChartFiles> {
  const { subject } = budget;
  const [{ Parser }, tar] = await Promise.all([import("tar/parse"), inflate(archive, subject)]);
  if (isGzip(tar)) throw invalidChart(subject, "it is compressed twice.");

  const files = new Map<string, Uint8Array>();
  await new Promise((resolve, reject) => {
    const parser = new Parser({ strict: true, brotli: false, zstd: false });
    parser.on("entry", (entry: import("tar").ReadEntry) => {
      try {
        budget.spend(entry.size);
        const path = entry.type === "Directory" ? undefined : pathInChart(entry, subject);
        const chunks: Buffer[] = [];
        if (path !== undefined) entry.on("end", () => files.set(path, Buffer.concat(chunks)));
        entry.on("data", (chunk) => chunks.push(chunk));
      } catch (error) {
        // The entry is left unread, which stops the parser.
        parser.emit("error", error);
      }
    });
    parser.on("error", (error) =>
      reject(
        isLongshoreError(error)
          ? error
          : invalidChart(subject, `its archive is damaged (${messageOf(error)}).`),
      ),
    );
    parser.on("end", resolve);
    parser.end(tar);
  });
  return files;
}

const isGzip = (bytes: Uint8Array) => bytes[0] === 0x1f && bytes[1] === 0x8b;

async function inflate(archive: Uint8Array, subject: string): Promise<Buffer> {
  if (!isGzip(archive)) throw invalidChart(subject, "it is not a .tgz archive, as `helm package` writes.");
  try {
    return await promisify(gunzip)(archive, {
      maxOutputLength: MAX_CHART_BYTES + 2 * BLOCK * MAX_CHART_FILES,
    });
  } catch (error) {
    if (codeOf(error) === "ERR_BUFFER_TOO_LARGE") throw tooLarge(subject);
    throw invalidChart(subject, `its archive is damaged (${messageOf(error)}).`, error);
  }
}

/** Drops the one directory that holds everything. Undefined for the `._` file that macOS's tar puts beside it. */
function pathInChart({ path, type }: { path: string; type: string }, subject: string): string | undefined {
  const name = JSON.stringify(path);
  if (!["File", "OldFile", "ContiguousFile"].includes(type)) {
    throw invalidChart(
      subject,
      `the entry ${name} of its archive is a ${type}, and only regular files are allowed.`,
    );
  }
  const slashed = path.replaceAll("\\", "/").replace(/^\.\/(?=.*\/)/, "");
  if (posix.basename(slashed).startsWith("._")) return undefined;
  const [folder, ...rest] = slashed.split("/");
  const inner = posix.normalize(rest.join("/"));
  if (folder === "" || folder === ".." || /^(\.\.?(\/|$)|\/|[a-z]:)/i.test(inner)) {
    throw invalidChart(subject, `the entry ${name} of its archive is outside the chart's directory.`);
  }
  return inner;
}

/** An archive for `helm` to read at once, and so not worth compressing. */
export async function packChart(files: Iterable<readonly [string, Uint8Array]>): Promise<Buffer> {
  const [{ Header }, { Pax }] = await Promise.all([import("tar/header"), import("tar/pax")]);
  const blocks: Uint8Array[] = [];
  for (const [name, data] of files) {
    const path = `chart/${name}`;
    const block = Buffer.alloc(BLOCK);
    const needsPax = new Header({ path, type: "File", mode: 0o644, size: data.length }).encode(block);
    if (needsPax) blocks.push(new Pax({ path }).encode());
    blocks.push(block, data, Buffer.alloc(-data.length & (BLOCK - 1)));
  }
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(2 * BLOCK)]), { level: 0 });
}
