import { spawnSync } from "node:child_process";
import { mkdir, readdir } from "node:fs/promises";
import { basename } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratchFolder } from "../../test/scratch-files.js";
import { createTempFolder, removeStaleTempFolders } from "./temp-folder.js";

test("the directory of a dead process is removed, and not that of a live one or of another machine", async () => {
  const directory = await scratchFolder();
  vi.stubEnv("TMPDIR", directory);
  onTestFinished(() => void vi.unstubAllEnvs());
  const live = basename(await createTempFolder());
  const dead = live.replace(`-${process.pid}-`, `-${spawnSync(process.execPath, ["--version"]).pid}-`);
  const elsewhere = dead.replace(/chart-\w+/, "chart-00000000");
  for (const name of [dead, elsewhere]) await mkdir(`${directory}/${name}`);
  await removeStaleTempFolders();
  expect((await readdir(directory)).sort()).toEqual([elsewhere, live].sort());
});
