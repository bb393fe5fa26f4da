import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";

/** Gives a function that makes empty directories, which go when the file's tests have ended. */
export function scratchFolders(): () => string {
  const root = mkdtempSync(join(tmpdir(), "longshore-test-"));
  afterAll(() => rmSync(root, { recursive: true, force: true }));
  return () => mkdtempSync(join(root, "t-"));
}
