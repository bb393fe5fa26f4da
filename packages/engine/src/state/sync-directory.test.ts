import { expect, test } from "vitest";
import { syncDirectory } from "./sync-directory.js";

test.runIf(process.platform === "linux")(
  "a file system that cannot sync a directory is no error",
  async () => {
    await expect(syncDirectory("/proc")).resolves.toBeUndefined();
    await expect(syncDirectory("/proc/absent")).rejects.toMatchObject({ code: "ENOENT" });
  },
);
