import { existsSync } from "node:fs";
import { chmod, lstat, lutimes, mkdir, readlink, rm, symlink } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { codeOf } from "@longshore/core/internal";
import { currentProcess, holderState, type ProcessIdentity, startHeartbeat } from "@longshore/lock";
import { waitUntil } from "@longshore/waiter";
import { inSandbox, type Sandbox } from "../sandbox/sandbox.js";
import type { ReportProgress } from "../options.js";

/** Where programs are kept. The last part is the version of the layout. */
export function cacheFolder(env: NodeJS.ProcessEnv): string {
  const base = env.LONGSHORE_CACHE || join(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "longshore");
  return resolve(base, "programs-v1");
}

/**
 * Makes the entry `name` of the cache, once, however many processes ask. `install` fills `prefix`, which
 * never moves, since conda writes it into what it installs. The entry is a link to it that appears only
 * when it is whole.
 */
export async function fillCache(
  {
    cache,
    name,
    signal,
    report,
  }: { cache: string; name: string; signal?: AbortSignal; report: ReportProgress },
  install: (prefix: string, sandbox: Sandbox) => Promise<void>,
): Promise<void> {
  const entry = join(cache, name);
  // One for all entries: conda clients that run at once wait for each other, in steps of several seconds.
  const lock = join(cache, "lock");
  await mkdir(cache, { recursive: true });
  if (!(await tryLock(lock))) {
    report("testing.waiting", `Waiting for another installation before that of ${name}`);
    await waitUntil(() => tryLock(lock), {
      interval: 50,
      timeout: "30m",
      subject: lock,
      signal,
      retryIf: () => false,
    });
  }
  const stopHeartbeat = startHeartbeat((now) => lutimes(lock, now, now));
  try {
    if (existsSync(entry)) return;
    await inSandbox({ name, parent: cache, signal }, async (sandbox) => {
      const prefix = join(sandbox.directory, "prefix");
      await install(prefix, sandbox);
      // An image may fill the cache as root, and run its tests as another user.
      await chmod(sandbox.directory, 0o755);
      await sandbox.close({ keepFolder: true });
      // A link whose directory someone removed.
      if (!existsSync(entry)) await rm(entry, { force: true });
      await tryLink(prefix, entry);
    });
  } finally {
    stopHeartbeat();
    await rm(lock, { force: true });
  }
}

/** The lock is a link whose target names its holder. It only saves work: two holders would do no harm. */
async function tryLock(lock: string): Promise<boolean> {
  const holder = JSON.stringify(currentProcess());
  if (await tryLink(holder, lock)) return true;
  if (await isHeld(lock)) return false;
  await rm(lock, { force: true });
  return tryLink(holder, lock);
}

async function isHeld(lock: string): Promise<boolean> {
  try {
    const holder = JSON.parse(await readlink(lock)) as ProcessIdentity;
    // A cache that CI restored may hold the lock of a machine that is long gone.
    if (holder.machine !== currentProcess().machine) return false;
    return holderState({ process: holder, renewedAt: (await lstat(lock)).mtimeMs }) === "alive";
  } catch {
    return false;
  }
}

async function tryLink(target: string, path: string): Promise<boolean> {
  try {
    await symlink(target, path);
    return true;
  } catch (error) {
    if (codeOf(error) === "EEXIST") return false;
    throw error;
  }
}
