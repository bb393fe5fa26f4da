import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished, type TestContext } from "vitest";

export type Files = Record<string, string | Uint8Array>;

/** Writes files into a directory that is removed after the test. A concurrent test passes its context. */
export async function scratchFolder(
  files: Files = {},
  context?: Pick<TestContext, "onTestFinished">,
): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "longshore-test-"));
  (context?.onTestFinished ?? onTestFinished)(() => rm(folder, { recursive: true, force: true }));
  await writeFiles(folder, files);
  return folder;
}

export async function writeFiles(folder: string, files: Files): Promise<void> {
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), content);
  }
}
