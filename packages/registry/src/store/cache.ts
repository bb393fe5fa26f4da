import { mkdir, readdir, readFile, rm, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { LongshoreError } from "@longshore/core";
import { codeOf, ignoreCodes, isRecord } from "@longshore/core/internal";
import { parseJson } from "@longshore/net";
import type { Environment } from "@longshore/net";
import { type Call, warn } from "../events.js";
import { blobPath, checkDigest, isDigest } from "../oci/digest.js";
import { type PartialFile, lockPartial, removePartial, writeAtomically } from "./partial-file.js";
import { diskFailure, openVerified, shorten, type VerifiedFile } from "./files.js";

/** The location and size of the download cache. Any number of processes can share one directory. */
export interface CacheOptions {
  /** Default: `longshore/registry` in `XDG_CACHE_HOME`, or in `~/.cache`. */
  dir?: string;
  /**
   * In bytes. After a call that added to the cache, the least recently used entries are evicted until it
   * fits. Default: 10 GiB.
   */
  maxSize?: number;
}

/** Content by digest. Tags are never stored, so none can be stale. */
export interface Cache {
  /** Opens an entry, having hashed it. The caller closes it. */
  find(digest: string, call: Call): Promise<VerifiedFile | undefined>;
  /** Like `find`, but a missing entry is made by `fill`, which must verify it. One caller fills, and the rest wait. */
  obtain(
    digest: string,
    call: Call,
    fill: (partial: PartialFile) => Promise<void>,
    onWait?: () => void,
  ): Promise<VerifiedFile>;
  /** Like `obtain`, for content that is at hand and verified. */
  store(digest: string, bytes: Uint8Array, call: Call): Promise<VerifiedFile>;
  /** Evicts down to the size limit, if anything was added since the last time. */
  trim(): Promise<void>;
}

const VERSION = 1;
/** How often an entry is begun again because its file vanished. */
const RESTARTS = 3;

export function createCache(options: CacheOptions, env: Environment): Cache {
  const { maxSize = 10 * 2 ** 30 } = options;
  const dir = resolve(
    options.dir ?? join(env.XDG_CACHE_HOME || join(env.HOME || homedir(), ".cache"), "longshore", "registry"),
  );
  const marker = join(dir, "cache.json");
  const failure = diskFailure(dir, "cache.dir");
  let grown = false;

  /** Whether the cache exists yet. */
  async function checkVersion(): Promise<boolean> {
    const json = parseJson((await readFile(marker).catch(ignoreCodes("ENOENT"))) ?? "");
    const version = isRecord(json) ? Number(json.version) : Number.NaN;
    if (!(version > VERSION)) return version === VERSION;
    const message = `The cache in ${dir} has version ${version}, and this release reads version ${VERSION}. Upgrade Longshore, or point cache.dir elsewhere.`;
    throw new LongshoreError("REGISTRY_CACHE_TOO_NEW", message, { subject: dir });
  }

  async function prepare(call: Call): Promise<void> {
    if (await checkVersion()) return;
    await mkdir(dirname(dir), { recursive: true });
    // Private images are cached too.
    await mkdir(dir, { recursive: true, mode: 0o700 });
    await writeAtomically(marker, call.signal, (handle) => handle.writeFile(`{"version":${VERSION}}\n`));
  }

  async function open(digest: string, call: Call): Promise<VerifiedFile | undefined> {
    const path = join(dir, blobPath(digest));
    const found = await openVerified(path, digest, call.signal);
    if (found === "corrupt") {
      warn(call, digest, `The cached copy of ${digest} is corrupt, and will be fetched again.`);
      await rm(path, { force: true });
    }
    if (typeof found === "string") return undefined;
    // Eviction goes by this time. A cache that is read-only, or another user's, still serves.
    await found.handle.utimes(new Date(), new Date()).catch(() => undefined);
    return found;
  }

  async function obtain(
    digest: string,
    call: Call,
    fill: (partial: PartialFile) => Promise<void>,
    onWait?: () => void,
    restarts = 0,
  ): Promise<VerifiedFile> {
    await prepare(call);
    const cached = await open(digest, call);
    if (cached) return cached;
    const held = await lockPartial(
      join(dir, "partial", checkDigest(digest).replace(":", "-")),
      call.signal,
      onWait,
    );
    try {
      const filledMeanwhile = await open(digest, call);
      if (filledMeanwhile) return filledMeanwhile;
      await fill(held);
      const path = join(dir, blobPath(digest));
      const { size } = await held.handle.stat();
      await held.commit(path);
      return { digest, size, path, handle: held.handle };
    } catch (error) {
      // The file is gone: this process was paused for so long that another took over, or the cache was cleared.
      if (codeOf(error) !== "ENOENT" || restarts === RESTARTS) throw error;
    } finally {
      await held.release();
      // Only now, since a call that ends during the download trims the cache and clears this.
      grown = true;
    }
    return obtain(digest, call, fill, onWait, restarts + 1);
  }

  return {
    find: (digest, call) =>
      checkVersion()
        .then(() => open(digest, call))
        .catch(failure),
    obtain: (...args) => obtain(...args).catch(failure),
    store: (digest, bytes, call) =>
      obtain(digest, call, ({ handle }) => shorten(handle, 0).then(() => handle.writeFile(bytes))).catch(
        failure,
      ),
    async trim() {
      if (!grown) return;
      grown = false;
      // The call has done its work, which a failure to tidy up must not undo.
      await evict(dir, maxSize).catch(() => undefined);
    },
  };
}

async function evict(dir: string, maxSize: number): Promise<void> {
  const [blobs, partial] = await Promise.all([
    filesUnder(join(dir, "blobs")),
    filesUnder(join(dir, "partial")),
  ]);
  // The directory may hold other things, so only what is named after a digest counts.
  const entries = [
    ...blobs
      .filter(({ path }) => isDigest(`${basename(dirname(path))}:${basename(path)}`))
      .map((file) => ({ ...file, remove: () => rm(file.path, { force: true }) })),
    ...partial
      .filter(({ path }) => isDigest(basename(dirname(path)).replace("-", ":")))
      .map((file) => ({ ...file, remove: () => removePartial(dirname(file.path)) })),
  ];
  let excess = entries.reduce((sum, { size }) => sum + size, -maxSize);
  for (const { size, remove } of entries.sort((a, b) => a.used - b.used)) {
    if (excess <= 0) return;
    await remove();
    excess -= size;
  }
}

/** The files two levels down, which other processes may be removing as we look. */
async function filesUnder(root: string): Promise<{ path: string; size: number; used: number }[]> {
  const list = async (folder: string) =>
    ((await readdir(folder).catch(ignoreCodes("ENOENT", "ENOTDIR"))) ?? []).map((name) => join(folder, name));
  const paths = (await Promise.all((await list(root)).map(list))).flat();
  const describe = async (path: string) => {
    const status = await stat(path).catch(ignoreCodes("ENOENT"));
    return status ? [{ path, size: status.size, used: status.mtimeMs }] : [];
  };
  return (await Promise.all(paths.map(describe))).flat();
}
