import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sha256 } from "@longshore/core/internal";
import { currentProcess, isKnownDead } from "@longshore/lock";

/** Processes of other machines or PID namespaces may share the directory, and their ids mean nothing here. */
const prefix = () => `longshore-chart-${sha256(currentProcess().machine).slice(0, 8)}-`;

/** A directory for one run of the helm program. Its name has this process's id, in case the process is killed. */
export async function createTempFolder(): Promise<string> {
  await removeStaleTempFolders();
  return mkdtemp(join(tmpdir(), `${prefix()}${process.pid}-`));
}

/** Removes the directories of processes that died during a render. Those of other users cannot be removed, and stay. */
export async function removeStaleTempFolders(): Promise<void> {
  const { machine } = currentProcess();
  const pattern = new RegExp(`^${prefix()}(\\d+)-\\w{6}$`);
  for (const name of await readdir(tmpdir()).catch(() => [])) {
    const pid = Number(pattern.exec(name)?.[1]);
    if (pid > 0 && isKnownDead({ machine, pid }))
      await rm(join(tmpdir(), name), { recursive: true, force: true }).catch(() => undefined);
  }
}
