// Mounting needs root, as the real node does.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect } from "vitest";
import { test } from "../../test/scratch.js";
import { createMarker, guardScript } from "./guard.js";
import { run } from "./process.js";

test("what is mounted in a server's directory is not removed with it", async ({ folder }) => {
  const name = `${basename(folder)}-server`;
  for (const path of ["data", `${name}/mounted`]) mkdirSync(join(folder, path), { recursive: true });
  writeFileSync(join(folder, "data/kept"), "");
  const script = `mount --bind data "$2/mounted" && { sh -c "$0" guard "$@"; echo $?; }`;
  const args = [guardScript, join(folder, name), name, String(createMarker())];
  const exitCode = await run(["unshare", "--mount", "sh", "-c", script, ...args], { cwd: folder });
  expect(existsSync(join(folder, "data/kept"))).toBe(true);
  expect(exitCode).toBe("1\n");
});
