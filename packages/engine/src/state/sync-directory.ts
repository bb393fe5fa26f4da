import { open } from "node:fs/promises";
import { codeOf } from "@longshore/core/internal";

/** Makes a new name in a directory durable. Windows cannot open a directory, and some mounts cannot sync one. */
export async function syncDirectory(path: string): Promise<void> {
  if (process.platform === "win32") return;
  const directory = await open(path, "r");
  try {
    await directory.sync();
  } catch (error) {
    // fsync(2): EINVAL is for a file that does not support synchronization.
    if (codeOf(error) !== "EINVAL") throw error;
  } finally {
    await directory.close();
  }
}
